package faults

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"testing"
)

// enclosedVariable marks the copy of the test program that has namespaces of its own.
const enclosedVariable = "KELPIE_FAULTS_ENCLOSED"

// noNamespaces is why the network cannot be partitioned here, or nil if it can.
var noNamespaces error

// TestMain runs the tests in a network namespace and a mount namespace of their own. So the machine's network is never
// changed, runs do not collide, and the kernel removes what a run made however that run ends.
func TestMain(m *testing.M) {
	if os.Getenv(enclosedVariable) != "" {
		if err := ip("link set lo up"); err != nil {
			panic(err)
		}
		os.Exit(m.Run())
	}
	runtime.LockOSThread() // Pdeathsig follows the thread.
	probe := enclosed("ip netns add probe && ip link add name probe type bridge && ip link add type veth")
	if output, err := probe.CombinedOutput(); err != nil {
		noNamespaces = fmt.Errorf("network partitions are left out: they need root, ip and namespaces: %w %s", err, output)
		fmt.Println(noNamespaces)
		os.Exit(m.Run())
	}
	tests := enclosed(`exec "$@"`, os.Args...)
	tests.Stdout, tests.Stderr = os.Stdout, os.Stderr
	if err := tests.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		panic(err)
	}
	os.Exit(tests.ProcessState.ExitCode())
}

// enclosed prepares a script in new namespaces, where the names that `ip netns` keeps are private too.
func enclosed(script string, args ...string) *exec.Cmd {
	script = "mkdir -p /run/netns && mount -t tmpfs names /run/netns && " + script
	command := exec.Command("sh", append([]string{"-c", script, "sh"}, args...)...)
	command.Env = append(os.Environ(), enclosedVariable+"=1")
	command.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL}
	return command
}
