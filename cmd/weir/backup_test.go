//go:build unix

package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// contents is the names and the bytes of all the files under a directory.
func contents(t *testing.T, dir string) string {
	var all strings.Builder
	check(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := os.ReadFile(path)
		fmt.Fprintln(&all, path, string(content))
		return err
	}))
	return all.String()
}

func TestBackupAndRestore(t *testing.T) {
	t.Parallel()
	// The path is too long for a socket's.
	dir, l := filepath.Join(t.TempDir(), strings.Repeat("long", 30)), new(ledger)
	weir(t, 0, "", "sql", "--data", dir, "-c", ledgerViews)
	type backup struct {
		dir         string
		least, most [clients]int64
	}
	var backups []backup
	take := func() {
		b := backup{dir: filepath.Join(t.TempDir(), "new"), least: l.counts()}
		weir(t, 0, "backed up", "backup", "--data", dir, b.dir)
		b.most = l.counts()
		backups = append(backups, b)
		weir(t, 1, "holds a database already", "backup", "--data", dir, b.dir)
	}
	// The second server finds the socket of the first.
	for range 2 {
		s := serve(t, dir, "--memory=4MiB")
		for client, found := range audit(t, s, l.counts(), l.counts()) {
			l.acknowledged[client].Store(found)
		}
		wait := l.load(t, s)
		l.await(t, 10)
		take()
		weir(t, 1, "in use", "check", "--data", dir)
		if info, err := os.Stat(filepath.Join(dir, "control")); err != nil || info.Mode().Perm() != 0o700 {
			t.Errorf("the socket's folder: %v, %v", info, err)
		}
		s.kill(t)
		wait()
	}
	before := contents(t, dir)
	take()
	if weir(t, 0, "no damage", "check", "--data", dir); contents(t, dir) != before {
		t.Error("the original was changed")
	}

	check(t, os.RemoveAll(dir))
	for _, b := range backups {
		s := serve(t, b.dir)
		audit(t, s, b.least, b.most)
		check(t, s.stop())
	}
}

func TestCheckAndBackupRefuse(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	dest := filepath.Join(dir, "copy")
	for _, none := range []string{dir, filepath.Join(dir, "none")} {
		weir(t, 1, "there is no database", "check", "--data", none)
		weir(t, 1, "there is no database", "backup", "--data", none, dest)
	}
	if made, err := os.ReadDir(dir); len(made) > 0 || err != nil {
		t.Fatalf("they made %v, %v", made, err)
	}
	weir(t, 0, "", "sql", "--data", dir, "-c", "CREATE TABLE t (n INT)")
	check(t, os.Truncate(filepath.Join(dir, "state", "000002.log"), 10))
	weir(t, 1, "state/000002.log", "check", "--data", dir)
	weir(t, 1, "state/000002.log", "backup", "--data", dir, dest)
}
