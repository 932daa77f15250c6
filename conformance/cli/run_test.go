package cli

import (
	"bytes"
	"cmp"
	"context"
	"flag"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	h "kelpie/conformance/harness"
)

var (
	binary = cmp.Or(os.Getenv("KELPIE"), "kelpie")
	update = flag.Bool("update", false, "rewrite the snapshots in testdata")
)

// The commands' local time zone. It is ahead of UTC and has clock changes, so that no mix-up goes unseen.
const zone = "Europe/Berlin"

// result is what a command left behind.
type result struct {
	t              testing.TB
	args           []string
	code           int
	stdout, stderr string
}

// kelpie runs a command against the shared cluster.
func kelpie(t testing.TB, args ...string) result {
	t.Helper()
	return kelpieWith(t, invocation{}, args...)
}

// invocation is what a command gets besides its arguments.
type invocation struct {
	stdin string
	env   []string // NAME=value over the defaults, or NAME alone to unset one
}

// kelpieWith is kelpie with an input or an environment.
func kelpieWith(t testing.TB, with invocation, args ...string) result {
	t.Helper()
	return startKelpie(t, with, args...).wait()
}

// process is a command that is running. Its output can be read at any time.
type process struct {
	t              testing.TB
	command        *exec.Cmd
	stdout, stderr output
}

// startKelpie starts a command, which is killed after two minutes or with the test.
func startKelpie(t testing.TB, with invocation, args ...string) *process {
	t.Helper()
	limited, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	p := &process{t: t, command: exec.CommandContext(limited, binary, args...)}
	p.command.Env = slices.Concat(os.Environ(), []string{
		"TZ=" + zone,
		"KELPIE_BOOTSTRAP_SERVER=" + bootstrap,
		"KELPIE_COMMAND_CONFIG=" + commandConfig,
		"XDG_STATE_HOME=" + inScratch("state"),
	}, with.env)
	p.command.Env = slices.DeleteFunc(p.command.Env, func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains(with.env, name)
	})
	p.command.Stdin, p.command.Stdout, p.command.Stderr = strings.NewReader(with.stdin), &p.stdout, &p.stderr
	h.Must(t, p.command.Start())
	return p
}

func (p *process) wait() result {
	_ = p.command.Wait() // The exit code says it all.
	return result{p.t, p.command.Args[1:], p.command.ProcessState.ExitCode(), p.stdout.String(), p.stderr.String()}
}

// interrupt presses Ctrl-C, and waits.
func (p *process) interrupt() result {
	_ = p.command.Process.Signal(os.Interrupt)
	return p.wait()
}

type output struct {
	lock  sync.Mutex
	bytes bytes.Buffer
}

func (o *output) Write(data []byte) (int, error) {
	o.lock.Lock()
	defer o.lock.Unlock()
	return o.bytes.Write(data)
}

func (o *output) String() string {
	o.lock.Lock()
	defer o.lock.Unlock()
	return o.bytes.String()
}

// exits stops the test unless the command ended with this code.
func (r result) exits(code int) result {
	r.t.Helper()
	if r.code != code {
		r.t.Fatalf("exit code %d, want %d:\n%s", r.code, code, r)
	}
	return r
}

// String is the run as a terminal might show it: the command line, its notes, then its output.
func (r result) String() string {
	return "$ kelpie " + strings.Join(r.args, " ") + "\n" + r.stderr + r.stdout
}

// snapshot compares text with testdata/TEST_NAME.txt, once whatever varies between runs has been replaced.
func snapshot(t testing.TB, text string, replacements map[string]string) {
	t.Helper()
	// The longest goes first, so that one name can be a part of another.
	for _, old := range slices.SortedFunc(maps.Keys(replacements), func(a, b string) int { return len(b) - len(a) }) {
		text = strings.ReplaceAll(text, old, replacements[old])
	}
	file := filepath.Join("testdata", strings.ReplaceAll(strings.TrimPrefix(t.Name(), "Test"), "/", ".")+".txt")
	if *update {
		h.Must(t, os.WriteFile(file, []byte(text), 0o644))
	}
	want, err := os.ReadFile(file)
	if err != nil || text != string(want) {
		t.Errorf("%s differs; -update rewrites it\n--- got\n%s--- want\n%s", file, text, want)
	}
}
