package harness

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// PeakMemory is the most that the running node has held in memory so far, in bytes.
func (n *Node) PeakMemory(t testing.TB) (bytes int) {
	t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", n.PID()))
	Must(t, err)
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	_, err = fmt.Sscan(rest, &bytes)
	Must(t, err)
	return bytes << 10
}

// MemoryCap makes a control group with a limit on memory inside the test's own, or skips the test if it may not.
// It gives what puts a node in it. Call it before the node's cluster is made, so that the group outlasts the node.
func MemoryCap(t testing.TB, bytes int) func(*Node) {
	t.Helper()
	parent, limitFile, err := ownMemoryGroup()
	var group string
	if err == nil {
		group, err = os.MkdirTemp(parent, "conformance")
	}
	if err == nil {
		t.Cleanup(func() { Must(t, os.Remove(group)) })
		err = os.WriteFile(filepath.Join(group, limitFile), fmt.Append(nil, bytes), 0o644)
	}
	if err != nil {
		t.Skip("cannot make a control group with a limit on memory:", err)
	}
	return func(node *Node) {
		script := fmt.Appendf(nil, `echo $$ >'%s/cgroup.procs' && exec "$@"`, group)
		node.Command = "sh " + node.WriteFile("capped.sh", script) + " " + node.Command
	}
}

// ownMemoryGroup finds this process's group, in version 1 of control groups if that has the memory, or else in version 2.
func ownMemoryGroup() (dir, limitFile string, err error) {
	memberships, err := os.ReadFile("/proc/self/cgroup")
	for line := range strings.Lines(string(memberships)) {
		if _, group, found := strings.Cut(strings.TrimSpace(line), ":memory:"); found {
			return "/sys/fs/cgroup/memory" + group, "memory.limit_in_bytes", nil
		} else if group, found := strings.CutPrefix(strings.TrimSpace(line), "0::"); found {
			dir = "/sys/fs/cgroup" + group
		}
	}
	if dir == "" {
		err = errors.Join(err, errors.New("the process is in no such group"))
	}
	return dir, "memory.max", err
}
