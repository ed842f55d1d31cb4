package web

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/mview"
)

// handler answers a request, or writes nothing and returns an error.
type handler func(http.ResponseWriter, *http.Request) error

// refusal is an error whose status does not follow from its SQLSTATE.
type refusal struct {
	status int
	cause  *fault.Error
}

func refuse(status int, cause *fault.Error) error { return refusal{status, cause} }

func (r refusal) Error() string { return r.cause.Error() }
func (r refusal) Unwrap() error { return r.cause }

// statuses go by SQLSTATE, or else by its class. Any other is the client's mistake.
var statuses = map[fault.Code]int{
	fault.BadPassword:       http.StatusUnauthorized,
	fault.Denied:            http.StatusForbidden,
	fault.ReadOnly:          http.StatusForbidden,
	fault.UndefinedRelation: http.StatusNotFound,
	fault.Unique:            http.StatusConflict,
	fault.DuplicateRelation: http.StatusConflict,
	fault.DuplicateObject:   http.StatusConflict,
	fault.HasDependents:     http.StatusConflict,
	fault.MemberLost:        http.StatusServiceUnavailable,
	fault.OutcomeUnknown:    http.StatusInternalServerError,
	"40":                    http.StatusConflict,
	"55":                    http.StatusConflict,
	"53":                    http.StatusServiceUnavailable,
	"57":                    http.StatusServiceUnavailable,
	"58":                    http.StatusInternalServerError,
	"XX":                    http.StatusInternalServerError,
}

// failure is the JSON of an error.
type failure struct {
	Error struct {
		Code     fault.Code `json:"code"`
		Message  string     `json:"message"`
		Hint     string     `json:"hint,omitzero"`
		Position int        `json:"position,omitzero"`
	} `json:"error"`
}

func (s *server) describe(err error) (status int, f failure) {
	cause, ok := errors.AsType[*fault.Error](err)
	switch {
	case ok:
	case errors.Is(err, mview.ErrClosed), errors.Is(err, context.Canceled):
		cause = fault.New(fault.Shutdown, "the server is shutting down")
	default:
		s.policy.Log.Error("request failed", "error", err)
		cause = fault.New(fault.Internal, "%v", err)
	}
	f.Error.Code, f.Error.Message, f.Error.Hint, f.Error.Position = cause.Code, cause.Message, cause.Hint, cause.Position
	if r, ok := errors.AsType[refusal](err); ok {
		return r.status, f
	}
	for _, code := range []fault.Code{cause.Code, cause.Code[:2]} {
		if status, ok := statuses[code]; ok {
			return status, f
		}
	}
	return http.StatusBadRequest, f
}

func (s *server) answer(h handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := h(w, r); err != nil {
			status, f := s.describe(err)
			reply(w, status, f)
		}
	})
}

func reply[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", jsonType)
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // only a client that has gone can fail it
}
