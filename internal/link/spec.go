package link

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/weir/weir/internal/fault"
)

// patience is how long the other side has to answer a question.
const patience = 15 * time.Second

// Spec is all that it takes to open a source's or a sink's connector.
type Spec struct {
	// Connector has only its name if the database was opened without it.
	Connector Connector
	Endpoint  Endpoint
	Options   map[string]string
}

// Explain words a connector's error for users, without secrets.
func (s Spec) Explain(err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	explained := fault.New(fault.ConnectionFailure, "%v", err)
	if known, ok := errors.AsType[*fault.Error](err); ok {
		explained.Code, explained.Message, explained.Hint = known.Code, strings.Replace(err.Error(), known.Error(), known.Message, 1), known.Hint
	} else if errors.Is(err, context.DeadlineExceeded) {
		explained.Message = "no answer in time: " + explained.Message
	}
	for _, secret := range secrets(s.Options) {
		explained.Message, explained.Hint = strings.ReplaceAll(explained.Message, secret, "***"), strings.ReplaceAll(explained.Hint, secret, "***")
	}
	return fault.Within(explained, "%s", s.Connector.Name)
}

// open calls one of the connector's functions, once own has taken the options that
// every connector has.
func open[T interface{ Close() error }](ctx context.Context, s Spec, with func(context.Context, Endpoint) (T, error), noun string, own func(*Options)) (opened T, err error) {
	switch {
	case s.Connector.OpenInput == nil && s.Connector.OpenOutput == nil:
		return opened, fault.New(fault.UndefinedObject, "the database was opened without this connector").WithHint("give it to mview.Open with mview.Connectors")
	case with == nil:
		return opened, fault.New(fault.Unsupported, "this connector cannot be used for a %s", noun)
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	s.Endpoint.Options = NewOptions(s.Options)
	own(s.Endpoint.Options)
	if opened, err = with(ctx, s.Endpoint); err == nil && s.Endpoint.Options.Err() != nil {
		err = errors.Join(s.Endpoint.Options.Err(), opened.Close())
	}
	return opened, err
}

// StartOption says where a new source begins.
const StartOption = "start"

func (s Spec) input(ctx context.Context) (_ Input, latest bool, err error) {
	input, err := open(ctx, s, s.Connector.OpenInput, "source", func(o *Options) { latest = o.Choice(StartOption, "earliest", "latest") == "latest" })
	return input, latest, err
}

func (s Spec) output(ctx context.Context) (_ Output, every time.Duration, err error) {
	output, err := open(ctx, s, s.Connector.OpenOutput, "sink", func(o *Options) { every = o.Duration("flush_every") })
	if err == nil && every == 0 {
		every = output.FlushEvery()
	}
	return output, every, err
}

func end(ctx context.Context, input Input) (Positions, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return input.End(ctx)
}

// End connects to a source's other side, and returns where its records end and whether
// a new source starts there.
func (s Spec) End(ctx context.Context) (_ Positions, latest bool, err error) {
	input, latest, err := s.input(ctx)
	if err != nil {
		return nil, false, s.Explain(err)
	}
	defer input.Close()
	positions, err := end(ctx, input)
	return positions, latest, s.Explain(err)
}

// CheckOutput connects to a sink's other side.
func (s Spec) CheckOutput(ctx context.Context) error {
	output, _, err := s.output(ctx)
	if err == nil {
		err = output.Close()
	}
	return s.Explain(err)
}

// Replay delivers the records between two positions that the other side still has.
func (s Spec) Replay(ctx context.Context, from, until Positions, deliver func([]Delivery) error) error {
	input, _, err := s.input(ctx)
	if err != nil {
		return s.Explain(err)
	}
	defer input.Close()
	var own error
	err = watching(ctx, input, func(context.Context, Positions) error { return nil }, func(ctx context.Context) error {
		return input.Read(ctx, from, until, func(deliveries []Delivery) error {
			own = deliver(deliveries)
			return own
		})
	})
	if own != nil {
		return own
	}
	return s.Explain(err)
}

// pollEvery is how often an input is asked for its end.
const pollEvery = time.Second

// watching runs read, and stops it if the other side no longer answers: clients tend to
// wait for ever, and say nothing.
func watching(ctx context.Context, input Input, polled func(context.Context, Positions) error, read func(context.Context) error) error {
	return beside(ctx, read, func(ctx context.Context) error {
		for sleep(ctx, pollEvery, nil) {
			positions, err := end(ctx, input)
			if err == nil {
				err = polled(ctx, positions)
			}
			if err != nil {
				return err
			}
		}
		return ctx.Err()
	})
}
