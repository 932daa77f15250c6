package main

import (
	"fmt"
	"hash/crc32"
	"strings"
	"sync"
	"time"

	h "kelpie/conformance/harness"
)

// message is a record on its way through a fleet. Neither its key nor its value holds white space.
type message struct {
	topic      string
	partition  int
	key, value string
}

// ledger knows what each group must be given next from each partition. A record that is lost, repeated, changed, out of
// order or aborted ends the run.
type ledger struct {
	b         *bench
	mutex     sync.Mutex
	owed      map[string][]debt // by "GROUP PARTITION", as a fleet prints them
	unsettled map[string]int    // by group
	millis    map[string][]float64
}

type debt struct {
	content string // "KEY CHECKSUM"
	kind    string
	due     time.Time
}

func newLedger(b *bench) *ledger {
	return &ledger{b: b, owed: map[string][]debt{}, unsettled: map[string]int{}, millis: map[string][]float64{}}
}

// expect notes that a group must get a message. Its latency counts from when it was due, and is kept under its kind.
func (l *ledger) expect(group string, m message, kind string, due time.Time) {
	source, content := fmt.Sprint(group, " ", m.partition), fmt.Sprint(m.key, " ", crc32.ChecksumIEEE([]byte(m.value)))
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.owed[source] = append(l.owed[source], debt{content, kind, due})
	l.unsettled[group]++
}

// follow checks each delivery that a fleet prints, until it ends.
func (l *ledger) follow(fleet *child) {
	for fleet.output.Scan() {
		l.delivered(fleet.output.Text(), time.Now())
	}
}

func (l *ledger) delivered(line string, now time.Time) {
	fields := strings.SplitN(line, " ", 3)
	if len(fields) < 3 {
		l.b.Fatal("a fleet printed:", line)
	}
	group, source, content := fields[0], fields[0]+" "+fields[1], fields[2]
	l.mutex.Lock()
	defer l.mutex.Unlock()
	owed := l.owed[source]
	if len(owed) == 0 || owed[0].content != content {
		l.b.Fatal("a consumer got", line, "when it was owed", owed[:min(len(owed), 1)])
	}
	l.owed[source] = owed[1:]
	l.unsettled[group]--
	l.millis[owed[0].kind] = append(l.millis[owed[0].kind], micros(now.Sub(owed[0].due))/1000)
}

// await waits until a group has all that it is owed.
func (l *ledger) await(group string) {
	h.Eventually(l.b, "group "+group+" has every record", func() bool {
		l.mutex.Lock()
		defer l.mutex.Unlock()
		return l.unsettled[group] == 0
	})
}

// takeLatencies gives the milliseconds of each delivery since the last call, by kind.
func (l *ledger) takeLatencies() map[string][]float64 {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	taken := l.millis
	l.millis = map[string][]float64{}
	return taken
}
