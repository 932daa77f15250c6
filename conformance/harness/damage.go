package harness

import (
	"os"
	"strings"
	"testing"
)

// FlipBit flips one bit of one byte of a file.
func FlipBit(t testing.TB, path string, position, bit int) {
	t.Helper()
	data, err := os.ReadFile(path)
	Must(t, err)
	data[position] ^= 1 << bit
	Must(t, os.WriteFile(path, data, 0o644))
}

// AwaitOutput waits until the node has printed a line with all of the texts.
func (n *Node) AwaitOutput(t testing.TB, texts ...string) {
	t.Helper()
	Eventually(t, "the node says "+strings.Join(texts, " and "), func() bool {
	lines:
		for line := range strings.Lines(n.Output()) {
			for _, text := range texts {
				if !strings.Contains(line, text) {
					continue lines
				}
			}
			return true
		}
		return false
	})
}
