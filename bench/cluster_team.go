package bench

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/internal/cluster/jetstream"
)

// team is the member processes of one cluster.
type team []*process

// process is the outside of a member process.
type process struct {
	command    *exec.Cmd
	input      io.Closer
	requests   *gob.Encoder
	replies    *gob.Decoder
	complaints strings.Builder
}

// withTeam starts a new cluster whose members each have their part of a recipe's rows, calls
// use, and deletes the cluster.
func (s *clusterSkewer) withTeam(recipe string, strategy int, use func(team) error) (err error) {
	a := assignment{Config: s.config, Name: "weir-bench-" + rand.Text()[:8], Recipe: recipe, Strategy: strategy}
	a.Config.Config = s.Config
	backend, err := jetstream.Connect(s.ctx, jetstream.Config{URLs: a.Config.URLs, Name: a.Name})
	if err != nil {
		return err
	}
	var members team
	defer func() {
		for _, p := range members {
			p.input.Close()
		}
		for _, p := range members {
			if failure := p.command.Wait(); failure != nil && s.ctx.Err() == nil {
				err = errors.Join(err, fmt.Errorf("a member failed: %w: %s", failure, strings.TrimSpace(p.complaints.String())))
			}
		}
		// Servers that were started for the run are about to be deleted whole.
		if failure := backend.Delete(context.WithoutCancel(s.ctx)); failure != nil && s.servers == nil {
			err = errors.Join(err, fmt.Errorf("deleting the streams of %s: %w", a.Name, failure))
		}
		err = errors.Join(cmp.Or(s.ctx.Err(), err), backend.Close())
	}()
	for a.Part = range Members {
		p := &process{command: exec.CommandContext(s.ctx, a.Config.Member[0], a.Config.Member[1:]...)}
		p.command.Stderr = &p.complaints
		input, inErr := p.command.StdinPipe()
		output, outErr := p.command.StdoutPipe()
		if err := cmp.Or(inErr, outErr, p.command.Start()); err != nil {
			return err
		}
		p.input, p.requests, p.replies = input, gob.NewEncoder(input), gob.NewDecoder(output)
		members = append(members, p)
		if err := p.requests.Encode(a); err != nil {
			return err
		}
	}
	if _, err := members.all(request{Verb: readCounters}); err != nil {
		return err
	}
	return use(members)
}

func (p *process) do(o request) (r reply, err error) {
	if err = p.requests.Encode(o); err == nil {
		err = p.replies.Decode(&r)
	}
	if r.Failure != "" {
		err = errors.New(r.Failure)
	}
	return r, err
}

// all has the members do something at the same time.
func (t team) all(o request) ([]reply, error) {
	return together(func(i int) (reply, error) { return t[i].do(o) })
}

func together(do func(i int) (reply, error)) ([]reply, error) {
	replies := make([]reply, Members)
	var group errgroup.Group
	for i := range replies {
		group.Go(func() (err error) {
			replies[i], err = do(i)
			return err
		})
	}
	return replies, group.Wait()
}

// withView runs a workload's script, then use, and drops what the script made.
func (t team) withView(script string, use func() error) error {
	_, err := t[0].do(request{Verb: runScript, SQL: script})
	if err == nil {
		_, err = t.all(request{Verb: runScript, SQL: "SELECT count(*) FROM v"})
	}
	if err == nil {
		err = use()
	}
	if err == nil {
		_, err = t[0].do(request{Verb: runScript, SQL: "DROP MATERIALIZED VIEW v; DROP SOURCE orders"})
	}
	return err
}
