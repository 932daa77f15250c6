package migration

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	h "kelpie/conformance/harness"
)

// faultsFound is the exit status for data that is damaged.
const faultsFound = 3

type report struct {
	CanOpen    bool `json:"can_open"`
	Partitions []struct {
		Faults []json.RawMessage `json:"faults"`
	} `json:"partitions"`
}

func (r report) faults() (all []string) {
	for _, partition := range r.Partitions {
		for _, fault := range partition.Faults {
			all = append(all, string(fault))
		}
	}
	return all
}

// inspect runs the command in both forms, and checks their status and that neither changes anything.
func inspect(t *testing.T, dir string, want int) (text string, parsed report) {
	t.Helper()
	binary, before := strings.Fields(kelpie)[0], files(t, dir)
	ask := func(args ...string) string {
		t.Helper()
		stdout, stderr, status := run(t, binary, args...)
		if status != want {
			t.Fatalf("%v: status %d, want %d\n%s%s", args, status, want, stdout, stderr)
		}
		return stdout
	}
	text = ask("inspect", dir)
	h.Must(t, json.Unmarshal([]byte(ask("inspect", dir, "--json")), &parsed))
	same(t, "after inspect", files(t, dir), before)
	return text, parsed
}

func TestInspectTellsSoundDataFromDamagedAndChangesNothing(t *testing.T) {
	h.SkipOnKafka(t, "it has no such command")
	for name, end := range endings {
		t.Run(name, func(t *testing.T) {
			e := fill(t, kafka44.start(t, h.Options{}))
			node := e.home
			end(node)
			t.Run("kafka", func(t *testing.T) { examine(t, e, name == "stopped") })

			useKelpie(node)
			h.Must(t, node.Start())
			e.reach(node)
			e.carryOn()
			end(node)
			t.Run("kelpie", func(t *testing.T) { examine(t, e, name == "stopped") })
		})
	}
}

// examine inspects the estate's directory as it is. Unless a crash excuses the damage, it then spoils one file at a time.
func examine(t *testing.T, e *estate, spoil bool) {
	dir := e.home.DataDir()
	text, sound := inspect(t, dir, 0)
	h.Equal(t, "can_open", sound.CanOpen, true)
	for _, partition := range sound.Partitions {
		h.Equal(t, "faults", partition.Faults, []json.RawMessage{})
	}
	for _, topic := range e.topics() {
		matches(t, text, topic.Name)
	}
	if held := len(e.topics()) + plainPartitions - 1; len(sound.Partitions) < held {
		t.Errorf("%d partitions are listed, of at least %d", len(sound.Partitions), held)
	}
	if !spoil {
		return
	}

	segments, err := filepath.Glob(filepath.Join(partitionDir(e.home, e.plain, 0), "*.log"))
	h.Must(t, err)
	closed := strings.TrimSuffix(segments[len(segments)-2], ".log") // Written by whichever broker ran last.
	for _, c := range []struct {
		why, suffix string
		position    int
	}{
		{"a bit of a record", ".log", 100000},
		{"an index entry's position", ".index", 7},
		{"a time index entry's time", ".timeindex", 4},
	} {
		t.Run(c.why, func(t *testing.T) {
			path := closed + c.suffix
			flip(t, path, c.position)
			defer flip(t, path, c.position)
			text, damaged := inspect(t, dir, faultsFound)
			matches(t, text, filepath.Base(path))
			matches(t, strings.Join(damaged.faults(), "\n"), filepath.Base(path))
		})
	}
}

func flip(t *testing.T, path string, position int) {
	t.Helper()
	data, err := os.ReadFile(path)
	h.Must(t, err)
	if position >= len(data) {
		t.Fatalf("%s has only %d bytes", path, len(data))
	}
	data[position] ^= 1
	h.Must(t, os.WriteFile(path, data, 0o644))
}
