package harness

import (
	"fmt"
	"os"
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
