package flight

import (
	"context"
	"errors"
	"strconv"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/mview"
)

var (
	errStalled  = status.Error(codes.DeadlineExceeded, "the client has neither read nor written for too long")
	errDraining = status.Error(codes.Unavailable, "the server is shutting down")
)

// statuses goes by a whole SQLSTATE, or else by its class.
var statuses = map[fault.Code]codes.Code{
	"0A": codes.Unimplemented,
	"21": codes.InvalidArgument, "22": codes.InvalidArgument, "23": codes.InvalidArgument, "42": codes.InvalidArgument,
	"25": codes.FailedPrecondition, "2B": codes.FailedPrecondition, "55": codes.FailedPrecondition,
	"28": codes.Unauthenticated,
	"40": codes.Aborted,
	"53": codes.ResourceExhausted, "54": codes.ResourceExhausted,
	"57": codes.Canceled,
	"72": codes.OutOfRange,

	fault.ReadOnly: codes.PermissionDenied, fault.Denied: codes.PermissionDenied,
	fault.UndefinedRelation: codes.NotFound, fault.UndefinedObject: codes.NotFound,
	fault.Unique: codes.AlreadyExists, fault.DuplicateRelation: codes.AlreadyExists, fault.DuplicateObject: codes.AlreadyExists,
	fault.Unavailable: codes.Unavailable, fault.MemberLost: codes.Unavailable, fault.OutcomeUnknown: codes.Unknown,
	fault.Corrupt: codes.DataLoss,
}

// countRejections returns a context that counts the rows that writes under it reject, and a
// function that puts that count, unless it is 0, in the call's trailer.
func countRejections(ctx context.Context) (_ context.Context, report func()) {
	var rowCount int64
	counting := mview.WithRejectionHandler(ctx, func(rejection mview.Rejection) { rowCount += rejection.Rows })
	return counting, func() {
		if rowCount > 0 {
			_ = grpc.SetTrailer(ctx, metadata.Pairs("weir-rejected", strconv.FormatInt(rowCount, 10))) // It fails only if the call is over.
		}
	}
}

// toStatus gives an error its gRPC code. Its SQLSTATE goes in the message and a trailer.
func toStatus(ctx context.Context, err error) error {
	if failure, ok := errors.AsType[*fault.Error](err); ok {
		code, ok := statuses[failure.Code]
		if !ok {
			if code, ok = statuses[failure.Code[:2]]; !ok {
				code = codes.Internal
			}
		}
		_ = grpc.SetTrailer(ctx, metadata.Pairs("sqlstate", string(failure.Code))) // It fails only if the call is over.
		return status.Errorf(code, "%v (SQLSTATE %s)", err, failure.Code)
	}
	if _, ok := status.FromError(err); ok {
		return err
	}
	return status.FromContextError(err).Err()
}
