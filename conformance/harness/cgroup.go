package harness

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// MemoryCap makes a control group with a limit on memory inside the test's own, or skips the test if it may not.
// It gives what puts a node in it. Call it before the node's cluster is made, so that the group outlasts the node.
func MemoryCap(t testing.TB, bytes int) func(*Node) {
	t.Helper()
	group := newGroup(t, "memory", limit{"memory.limit_in_bytes", fmt.Sprint(bytes)}, limit{"memory.max", fmt.Sprint(bytes)})
	return func(node *Node) {
		script := fmt.Appendf(nil, `echo $$ >'%s/cgroup.procs' && exec "$@"`, group)
		node.Command = "sh " + node.WriteFile("capped.sh", script) + " " + node.Command
	}
}

// LimitReads slows the running node's reads from the disk that has its data, until the test ends. It skips the test if
// it may not make the control group for that.
func (n *Node) LimitReads(t testing.TB, bytesPerSecond int) {
	t.Helper()
	disk, err := diskOf(n.DataDir())
	if err != nil {
		t.Skip("cannot tell which disk has the node's data:", err)
	}
	group := newGroup(t, "blkio",
		limit{"blkio.throttle.read_bps_device", fmt.Sprint(disk, " ", bytesPerSecond)},
		limit{"io.max", fmt.Sprint(disk, " rbps=", bytesPerSecond)})
	pid := fmt.Append(nil, n.PID())
	moveTo := func(group string) error { return os.WriteFile(filepath.Join(group, "cgroup.procs"), pid, 0o644) }
	Must(t, moveTo(group))
	// A group cannot be removed while it has a process. If this one has ended, there is nothing to move.
	t.Cleanup(func() { _ = moveTo(filepath.Dir(group)) })
}

// limit is what to write to which of a control group's files.
type limit struct{ file, value string }

// newGroup makes a group inside this process's own, in version 1 of control groups if that has the controller, or else
// in version 2. It is removed when the test ends.
func newGroup(t testing.TB, controller string, inV1, inV2 limit) (group string) {
	t.Helper()
	parent, isV1, err := ownGroup(controller)
	wanted := inV2
	if isV1 {
		wanted = inV1
	}
	if err == nil {
		group, err = os.MkdirTemp(parent, "conformance")
	}
	if err == nil {
		t.Cleanup(func() { Must(t, os.Remove(group)) })
		err = os.WriteFile(filepath.Join(group, wanted.file), []byte(wanted.value), 0o644)
	}
	if err != nil {
		t.Skip("cannot make a control group with "+wanted.file+":", err)
	}
	return group
}

func ownGroup(controller string) (dir string, isV1 bool, err error) {
	memberships, err := os.ReadFile("/proc/self/cgroup")
	for line := range strings.Lines(string(memberships)) {
		if _, group, found := strings.Cut(strings.TrimSpace(line), ":"+controller+":"); found {
			return "/sys/fs/cgroup/" + controller + group, true, nil
		} else if group, found := strings.CutPrefix(strings.TrimSpace(line), "0::"); found {
			dir = "/sys/fs/cgroup" + group
		}
	}
	if dir == "" {
		err = errors.Join(err, errors.New("the process is in no such group"))
	}
	return dir, false, err
}

// diskOf gives the numbers of the whole disk that has a path, as MAJOR:MINOR. A partition cannot have a limit.
func diskOf(path string) (string, error) {
	var status syscall.Stat_t
	if err := syscall.Stat(path, &status); err != nil {
		return "", err
	}
	number := uint64(status.Dev)
	device := fmt.Sprintf("/sys/dev/block/%d:%d", number>>8&0xfff, number&0xff|number>>12&0xfff00)
	if _, err := os.Stat(device + "/partition"); err == nil {
		device += "/.."
	}
	numbers, err := os.ReadFile(device + "/dev")
	return strings.TrimSpace(string(numbers)), err
}
