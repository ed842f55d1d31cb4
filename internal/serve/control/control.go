// Package control lets the owner of a data directory ask the server that has it open
// for a backup. They meet at a Unix socket, in a folder that only that owner can enter.
package control

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/weir/weir/internal/fault"
	"github.com/weir/weir/internal/files"
	"github.com/weir/weir/mview"
)

const (
	folder, socket = "control", "socket"
	// longestPath is that of a socket, on the system that allows least.
	longestPath = 103
	retryEvery  = 100 * time.Millisecond
	// patience covers a server that is starting or stopping, and so has the lock but no socket.
	patience = 10 * time.Second
)

type request struct {
	BackupTo string `json:"BackupTo"`
}

type reply struct {
	Error *fault.Error `json:"Error"`
}

// Serve answers requests for the database in dir until ctx ends. If it cannot listen,
// as on a full disk, it says so and keeps trying.
func Serve(ctx context.Context, dir string, db *mview.DB, log *slog.Logger) {
	var warn sync.Once
	for ctx.Err() == nil {
		if err := serve(ctx, filepath.Join(dir, folder), db, log); ctx.Err() == nil {
			warn.Do(func() { log.Warn("weir backup cannot reach this server", "error", err) })
			time.Sleep(retryEvery)
		}
	}
}

func serve(ctx context.Context, path string, db *mview.DB, log *slog.Logger) error {
	// The database's lock is held, so any socket is one that a killed server left.
	remove := func() { _ = os.Remove(filepath.Join(path, socket)) }
	remove()
	if err := errors.Join(os.MkdirAll(path, 0o700), os.Chmod(path, 0o700)); err != nil {
		return err
	}
	l, err := at(path, func(address *net.UnixAddr) (*net.UnixListener, error) { return net.ListenUnix("unix", address) })
	if err != nil {
		return err
	}
	l.SetUnlinkOnClose(false)
	var answering sync.WaitGroup
	defer answering.Wait()
	defer os.Remove(path)
	defer remove()
	defer l.Close()
	defer context.AfterFunc(ctx, func() { _ = l.Close() })()
	for {
		conn, err := l.Accept()
		if err != nil {
			return err
		}
		answering.Go(func() { answer(ctx, conn, db, log) })
	}
}

func answer(ctx context.Context, conn net.Conn, db *mview.DB, log *slog.Logger) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer conn.Close()
	context.AfterFunc(ctx, func() { _ = conn.SetReadDeadline(time.Now()) })
	var asked request
	if json.NewDecoder(conn).Decode(&asked) != nil {
		return
	}
	go func() {
		_, _ = io.Copy(io.Discard, conn) // until the client goes
		cancel()
	}()
	var r reply
	if err := db.Backup(ctx, asked.BackupTo); err == nil {
		log.Info("backed up", "to", asked.BackupTo)
	} else if log.Error("backup failed", "error", err); !errors.As(err, &r.Error) {
		r.Error = fault.New(fault.Shutdown, "the server stopped before the backup was finished")
	}
	_ = json.NewEncoder(conn).Encode(r) // a client that has gone needs none
}

// at calls use with the socket's address. One that would be too long goes by a link.
func at[T any](path string, use func(*net.UnixAddr) (T, error)) (none T, err error) {
	if path, err = filepath.Abs(path); err != nil {
		return none, err
	}
	if len(filepath.Join(path, socket)) > longestPath {
		short, err := os.MkdirTemp("", "weir")
		if err != nil {
			return none, err
		}
		defer os.RemoveAll(short)
		link := filepath.Join(short, "d")
		if err := os.Symlink(path, link); err != nil {
			return none, err
		}
		path = link
	}
	return use(&net.UnixAddr{Net: "unix", Name: filepath.Join(path, socket)})
}

// Backup copies the database in dir to dest: by itself, or if a server has it open,
// by asking that.
func Backup(ctx context.Context, dir, dest string) error {
	// A server is sent dest as an absolute path, in which it could not recognize a URL.
	if err := files.RejectURL(dest); err != nil {
		return fault.Within(err, "cannot back up")
	}
	for start := time.Now(); ctx.Err() == nil; time.Sleep(retryEvery) {
		if err := mview.Backup(ctx, dir, dest); !fault.Is(err, fault.InUse) {
			return err
		}
		conn, err := at(filepath.Join(dir, folder), func(address *net.UnixAddr) (*net.UnixConn, error) { return net.DialUnix("unix", nil, address) })
		if err == nil {
			return ask(ctx, conn, dest)
		} else if time.Since(start) > patience {
			return fault.New(fault.InUse, "%q is in use, and no weir serve answers for it: %v", dir, err).
				WithHint("close whatever has it open; a Go program can call DB.Backup")
		}
	}
	return ctx.Err()
}

func ask(ctx context.Context, conn net.Conn, dest string) error {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	var r reply
	dest, err := filepath.Abs(dest)
	if err == nil {
		err = json.NewEncoder(conn).Encode(request{dest})
	}
	if err == nil {
		err = json.NewDecoder(conn).Decode(&r)
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return ctx.Err()
	case err != nil:
		return fmt.Errorf("the server did not finish the backup: %w", err)
	case r.Error != nil:
		return r.Error
	}
	return nil
}
