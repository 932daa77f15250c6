// What others wrote, against $BROKER: Kafka Connect, MirrorMaker 2, and the integration tests of two client libraries.
//
// Each is downloaded when it is first needed. The Python tests take $PYTHON, an interpreter with requirements.txt
// and ../clients/requirements.txt installed, by default python3.
package ecosystem

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	h "kelpie/conformance/harness"
)

// program is a command that ends with the test, at the latest.
func program(t *testing.T, name string, args ...string) *exec.Cmd {
	command := exec.CommandContext(t.Context(), name, args...)
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return command
}

// output runs a command that must succeed.
func output(t *testing.T, name string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	command := program(t, name, args...)
	command.Stderr = &stderr
	stdout, err := command.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s%s", command.Args, err, stdout, &stderr)
	}
	return strings.TrimSpace(string(stdout))
}

func absolute(t *testing.T, path string) string {
	path, err := filepath.Abs(path)
	h.Must(t, err)
	return path
}

func writeFile(t *testing.T, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	h.Must(t, os.WriteFile(path, []byte(text), 0o700))
	return path
}

// tail is as much of a log as is worth showing.
func tail(log string) string { return log[max(len(log)-8000, 0):] }

// startNode starts a cluster of one node.
func startNode(t *testing.T, options h.Options) *h.Cluster {
	configure := options.Configure
	options.Configure = func(node *h.Node) {
		node.UseSmallJVM()
		if configure != nil {
			configure(node)
		}
	}
	return h.StartCluster(t, options)
}
