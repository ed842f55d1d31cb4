package files

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/internal/fault"
)

// tree makes a directory "root" with links out of it, and a file beside it.
func tree(t *testing.T) (base string) {
	base = t.TempDir()
	t.Chdir(base)
	err := errors.Join(os.MkdirAll("root/d/e", 0o700), os.Symlink("../secret.csv", "root/link"), os.Symlink(base, "root/d/e/.up"), os.Symlink("a.csv", "root/inner"))
	for _, name := range []string{"secret.csv", "root/a.csv", "root/.hidden.csv", "root/d/b.csv", "root/d/e/c.csv"} {
		err = errors.Join(err, os.WriteFile(name, []byte(name), 0o600))
	}
	if err != nil {
		t.Fatal(err)
	}
	return base
}

func TestNoPathLeadsOut(t *testing.T) {
	base := tree(t)
	d := Within("root")
	write := func(io.Writer) error { return nil }
	for _, path := range []string{"../secret.csv", "d/../../secret.csv", base + "/secret.csv", base + "/root/../secret.csv", base + "/root2/a", "d/e/.up/secret.csv", "link"} {
		_, open := d.Open(path)
		_, stat := d.Stat(path)
		_, glob := d.Glob(path)
		_, wild := d.Glob(path + "*")
		errs := []error{open, stat, glob, wild}
		if path != "link" { // which is itself inside
			errs = append(errs, d.Replace(path, write), d.Remove(path), d.Rename("a.csv", path), d.Rename(path, "x"), d.MkdirAll(path))
		}
		for i, err := range errs {
			if !fault.Is(err, fault.Denied) {
				t.Errorf("%s: call %d gave %v", path, i, err)
			}
		}
	}
	if err := d.Replace("link", write); !fault.Is(err, fault.WrongObject) {
		t.Errorf("writing to a link gave %v", err)
	}
	for _, path := range []string{"a.csv", "d/../a.csv", "inner", base + "/root/a.csv"} {
		if _, err := d.Stat(path); err != nil {
			t.Error(err)
		}
		if _, err := Within("").Stat(path); !fault.Is(err, fault.Denied) {
			t.Errorf("%s with no directory: %v", path, err)
		}
	}
}

func TestGlob(t *testing.T) {
	base := tree(t)
	t.Chdir("root")
	for pattern, want := range map[string]string{
		"*.csv": "a.csv", ".*.csv": ".hidden.csv", "*/?.csv": "d/b.csv", "**/*.csv": "a.csv d/b.csv d/e/c.csv", "d/**": "d/b.csv d/e/c.csv",
		"none/*": "", "a.csv/*": "", "d": "", base + "/root/d/*": base + "/root/d/b.csv",
	} {
		for _, d := range []Dir{{}, Within(filepath.Join(base, "root"))} {
			if strings.HasPrefix(pattern, "*/") && d.confined {
				continue // it would have to follow the link
			}
			if got, err := d.Glob(pattern); err != nil || strings.Join(got, " ") != want {
				t.Errorf("%s in %v: got %q, %v", pattern, d, got, err)
			}
		}
	}
	if _, err := (Dir{}).Glob("["); !fault.Is(err, fault.BadParameter) {
		t.Errorf("a bad pattern gave %v", err)
	}
}
