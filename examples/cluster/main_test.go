//go:build integration && unix

package main

import (
	"bufio"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/weir/weir/internal/cluster/jetstream/natstest"
)

// TestMain lets the test run its own binary as the example.
func TestMain(m *testing.M) {
	if os.Getenv("WEIR_TEST_AS_PROGRAM") == "" {
		os.Exit(m.Run())
	}
	main()
}

func example(t *testing.T, path, temporary string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env = []string{"WEIR_TEST_AS_PROGRAM=1", "PATH=" + path, "TMPDIR=" + temporary}
	return cmd
}

func TestClusterExample(t *testing.T) {
	dir := t.TempDir()
	if out, err := example(t, dir, dir).CombinedOutput(); err == nil || !strings.Contains(string(out), "go install") {
		t.Errorf("with no nats-server: %v: %s", err, out)
	}

	cmd := example(t, filepath.Dir(natstest.Program()), dir)
	cmd.Stderr = t.Output()
	output, err := cmd.StdoutPipe()
	if err = errors.Join(err, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	var shown string
	for lines := bufio.NewScanner(output); !strings.Contains(shown, "Ctrl-C") && lines.Scan(); {
		shown += lines.Text() + "\n"
	}
	if err := errors.Join(cmd.Process.Signal(os.Interrupt), cmd.Wait()); err != nil {
		t.Error(err)
	}
	pids := regexp.MustCompile(`pid (\d+)`).FindAllStringSubmatch(shown, -1)
	if len(pids) != 2*size || !strings.Contains(shown, "\n1000 | 250000.00\n") || strings.Count(shown, "| follower") != size-1 {
		t.Errorf("it showed:\n%s", shown)
	}
	for _, match := range pids {
		if pid, _ := strconv.Atoi(match[1]); syscall.Kill(pid, 0) == nil {
			t.Errorf("process %d is still running", pid)
		}
	}
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("it left %v: %v", left, err)
	}
}
