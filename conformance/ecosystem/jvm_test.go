package ecosystem

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	h "kelpie/conformance/harness"
)

// patience is longer than the harness's, since one wait may span a JVM's start and several rebalances.
const patience = 3 * time.Minute

// jvm is one of Connect's programs. The end of its log is shown if the test fails.
type jvm struct {
	t       *testing.T
	args    []string
	log     *os.File
	command *exec.Cmd
	exited  chan struct{}
}

func startJVM(t *testing.T, class string, settings h.Props) *jvm {
	var text strings.Builder
	for name, value := range settings {
		fmt.Fprintf(&text, "%s=%s\n", name, value)
	}
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	h.Must(t, err)
	j := &jvm{t: t, log: log, args: []string{
		"-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Dlog4j2.configurationFile=" + absolute(t, "../../reference/log4j2.properties"),
		"-cp", output(t, "./fetch", "connect") + "/libs/*", class, writeFile(t, "settings.properties", text.String()),
	}}
	j.start()
	t.Cleanup(func() {
		j.kill()
		if printed, _ := os.ReadFile(log.Name()); t.Failed() {
			t.Logf("%s:\n%s", class, tail(string(printed)))
		}
		log.Close()
	})
	return j
}

func (j *jvm) start() {
	command, exited := program(j.t, "java", j.args...), make(chan struct{})
	command.Stdout, command.Stderr = j.log, j.log
	h.Must(j.t, command.Start())
	j.command, j.exited = command, exited
	go func() { _ = command.Wait(); close(exited) }()
}

func (j *jvm) kill() {
	_ = j.command.Process.Kill()
	<-j.exited
}

// await polls until done, and stops the test if the program exits first.
func (j *jvm) await(what string, done func() bool) {
	j.t.Helper()
	for poll, timeout := time.Tick(100*time.Millisecond), time.After(patience); !done(); {
		select {
		case <-poll:
		case <-j.exited:
			j.t.Fatal("the program exited before ", what)
		case <-timeout:
			j.t.Fatal("timed out waiting until ", what)
		}
	}
}
