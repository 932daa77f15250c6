package clients

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	h "kelpie/conformance/harness"
)

// background is a program that runs beside a test.
type background struct {
	t       testing.TB
	command *exec.Cmd
	input   io.Closer
	stdout  string
}

// launch starts a command. What it wrote to stderr is shown if the test fails.
func launch(t testing.TB, command *exec.Cmd) *background {
	t.Helper()
	stdout, err := os.Create(filepath.Join(t.TempDir(), "stdout"))
	h.Must(t, err)
	defer stdout.Close()
	input, err := command.StdinPipe()
	h.Must(t, err)
	var stderr strings.Builder
	command.Stdout, command.Stderr = stdout, &stderr
	h.Must(t, command.Start())
	t.Cleanup(func() {
		_ = command.Wait() // The end of the test has killed it, unless stop came first.
		if t.Failed() {
			t.Logf("%v: %v\n%s", command.Args, command.ProcessState, &stderr)
		}
	})
	return &background{t, command, input, stdout.Name()}
}

// lines gives the whole lines that the program has printed so far.
func (b *background) lines() []string {
	b.t.Helper()
	text, err := os.ReadFile(b.stdout)
	h.Must(b.t, err)
	lines := strings.Split(string(text), "\n")
	return lines[:len(lines)-1]
}

// stop closes the program's input, and expects it to exit with 0.
func (b *background) stop() {
	b.t.Helper()
	h.Must(b.t, b.input.Close())
	h.Must(b.t, b.command.Wait())
}
