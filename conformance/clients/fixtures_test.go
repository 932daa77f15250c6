package clients

import (
	"context"
	"errors"
	"os/exec"
	"strings"
	"testing"
	"time"

	h "kelpie/conformance/harness"
)

// outcome is what a program left behind.
type outcome struct {
	stdout, stderr string
	status         int
}

// program prepares a command that is killed with the test, or after five minutes.
func program(t testing.TB, name string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	t.Cleanup(cancel)
	return exec.CommandContext(ctx, name, args...)
}

// run waits for a command, whatever its exit status.
func run(t testing.TB, command *exec.Cmd) outcome {
	t.Helper()
	var stdout, stderr strings.Builder
	command.Stdout, command.Stderr = &stdout, &stderr
	if err := command.Run(); !errors.As(err, new(*exec.ExitError)) {
		h.Must(t, err)
	}
	return outcome{stdout.String(), stderr.String(), command.ProcessState.ExitCode()}
}

// succeed runs a command and stops the test unless it exits with 0.
func succeed(t testing.TB, command *exec.Cmd) outcome {
	t.Helper()
	result := run(t, command)
	if result.status != 0 {
		t.Fatalf("%v exited with %d:\n%s%s", command.Args, result.status, result.stdout, result.stderr)
	}
	return result
}

func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func address() string { return cluster.Node(1).Addr }

// aged makes a topic whose offsets 0 and 1 were lost to retention. Offsets 2, 3 and 4 are at first, first+1000
// and first+2000.
func aged(t testing.TB) (topic *h.Topic, first int64) {
	t.Helper()
	topic = cluster.NewTopic(t, 1, h.Props{"retention.ms": "3600000"})
	topic.Append(0, h.At(100, 200))
	h.Eventually(t, "the old records expire", func() bool { return topic.Ask(h.Earliest).Offset == 2 })
	first = time.Now().Add(-time.Minute).UnixMilli()
	topic.Append(0, h.At(first, first+1000), h.At(first+2000))
	return topic, first
}
