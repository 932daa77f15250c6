package main

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"
	"unsafe"

	"github.com/twmb/franz-go/pkg/kgo"

	h "kelpie/conformance/harness"
)

var coldWorkloads = []workload{
	{name: "replay", run: replay},
	{name: "replay-capped", run: replayCapped, limit: 2048 * mib},
	{name: "replay-small-segments", run: replaySmallSegments},
	{name: "replay-slow-disk", run: replaySlowDisk},
	{name: "replay-shared", run: replayShared},
	{name: "cold-lookup", run: coldLookup},
	{name: "cold-lookup-zstd", run: coldLookupZstd},
}

// replay has six consumers read 6 GiB from disk, each its own partition, beside a live stream of 500 records a second.
func replay(b *bench) []figure {
	history := coldHistory(b, replayers, 1024, nil)
	live := disturb(b, history.replay)
	return []figure{
		{unit: "live p99 µs, quiet", value: live.quiet, goal: 1.5},
		{unit: "live p99 µs, in replay", value: live.busy, goal: 5},
		{unit: "live p99, in replay/quiet", value: live.busy / live.quiet, limit: 1.5},
		{unit: "wall µs/MiB", value: live.wall / history.mib(), goal: 0.9},
		{unit: "peak MiB", value: peakMemoryMiB(b.node.PID()), goal: 8},
	}
}

// replayCapped is replay on a node whose memory, page cache included, is a third of the data. Another topic holds the
// live tail: 512 MiB that were written just before, and that a consumer which has fallen behind is about to read.
func replayCapped(b *bench) []figure {
	history, tail := coldHistory(b, replayers, 1024, nil), b.cluster.NewTopic(b, 1, nil)
	fill(tail, 1, 2048, events(historyRecords, kib, kgo.CodecNone), historyRecords)
	live := disturb(b, history.replay)
	cached, size := inPageCache(b, tail)
	left, _ := inPageCache(b, history.Topic)
	return []figure{
		{unit: "live p99 µs, in replay", value: live.busy, goal: 5},
		{unit: "wall µs/MiB", value: live.wall / history.mib(), goal: 0.9},
		{unit: "% of tail evicted", value: 100 * (1 - cached/size), limit: 5},
		// Unlike the tail's share, this is not made worse by a machine that reclaims idle pages of its own accord.
		{unit: "MiB of history cached", value: left},
	}
}

// replaySmallSegments is replay of 3 GiB in the smallest segments that Kafka allows, so that each fetch ends one.
func replaySmallSegments(b *bench) []figure {
	history := coldHistory(b, replayers, 512, h.Props{"segment.bytes": fmt.Sprint(mib)})
	live := disturb(b, history.replay)
	return []figure{
		{unit: "live p99 µs, in replay", value: live.busy, goal: 5},
		{unit: "wall µs/MiB", value: live.wall / history.mib()},
	}
}

// replaySlowDisk is replay of 768 MiB from a disk that reads 100 MiB a second. The limit does not slow writes, so live
// records need not wait for that disk. Another client's time lookups do, which shows how long its queue is.
func replaySlowDisk(b *bench) []figure {
	history, searched := coldHistory(b, replayers, 128, nil), newUnsearched(b, 1, 8000, kgo.CodecNone)
	b.node.LimitReads(b, 100*mib)
	var lookups []float64
	live := disturb(b, func() {
		own := searched.On(1)
		defer loop([]func() int{func() int {
			if latency, ok := searched.lookUp(own); ok {
				lookups = append(lookups, latency)
			}
			time.Sleep(20 * time.Millisecond)
			return 1
		}}, func(int) {})()
		history.replay()
	})
	return []figure{
		{unit: "live p99 µs, in replay", value: live.busy, goal: 5},
		{unit: "cold lookup p50 µs", value: percentile(lookups, 0.5)},
		{unit: "cold lookup p99 µs", value: percentile(lookups, 0.99)},
		{unit: "wall µs/MiB", value: live.wall / history.mib()},
	}
}

// replayShared has ten consumers read the same 1 GiB from disk. The fastest would take a second, and the slowest ten.
func replayShared(b *bench) []figure {
	history := coldHistory(b, 4, 256, nil)
	before := diskReadMiB(b)
	var running sync.WaitGroup
	for seconds := range 10 {
		next, all := newReader(history.Topic).scan(history.partitions, history.end, mib), history.partitions*int(history.end)
		running.Go(func() {
			started, perRecord := time.Now(), time.Duration(seconds+1)*time.Second/time.Duration(all)
			for read := 0; read < all; read += next() {
				time.Sleep(time.Until(started.Add(time.Duration(read) * perRecord)))
			}
		})
	}
	running.Wait()
	// No broker can read less than once. Rounding keeps a few pages of indexes from deciding a tie.
	return []figure{{unit: "times read from disk", value: math.Round(100*(diskReadMiB(b)-before)/history.size) / 100, goal: 1, floor: 1}}
}

// A history's batches have so many records of 1 KiB.
const replayers, historyRecords = 6, 256

// history is a topic that is on the disk alone.
type history struct {
	*h.Topic
	partitions int
	end        int64   // of each partition
	size       float64 // of all its segments, in MiB
}

func coldHistory(b *bench, partitions, mibEach int, configs h.Props) history {
	topic, batches := b.cluster.NewTopic(b, partitions, configs), mibEach*kib/historyRecords
	fill(topic, partitions, batches, events(historyRecords, kib, kgo.CodecNone), historyRecords)
	evict(b, topic)
	_, size := inPageCache(b, topic)
	return history{topic, partitions, int64(batches * historyRecords), size}
}

// mib is the size of its records' values.
func (history history) mib() float64 { return float64(history.partitions) * float64(history.end) / kib }

// replay reads it once, with a consumer for each partition.
func (history history) replay() {
	var running sync.WaitGroup
	for partition := range int32(history.partitions) {
		r := newReader(history.Topic)
		running.Go(func() {
			for offset := int64(0); offset < history.end; {
				offset = r.advance(r.fetch(r.FetchRequest(h.FetchPartition(partition, offset))).Topics[0].Partitions[0], offset)
			}
		})
	}
	running.Wait()
}

// disturbance is a live stream's p99 before some work and during it, and how long that took, in microseconds.
type disturbance struct{ quiet, busy, wall float64 }

// disturb does some work beside a live stream of 500 records a second.
func disturb(b *bench, work func()) disturbance {
	l := startLive(b, 1, 1, 2*time.Millisecond)
	defer l.stop()
	time.Sleep(*warmUp)
	quiet, _ := l.observe(func() { time.Sleep(*window) })
	started := time.Now()
	busy, _ := l.observe(work)
	wall := micros(time.Since(started))
	return disturbance{percentile(quiet, 0.99), percentile(busy, 0.99), wall}
}

// diskReadMiB is how much the node has read from disks so far.
func diskReadMiB(b *bench) float64 {
	counters, err := os.ReadFile(fmt.Sprintf("/proc/%d/io", b.node.PID()))
	h.Must(b, err)
	_, rest, _ := strings.Cut(string(counters), "read_bytes:")
	var read float64
	_, err = fmt.Sscan(rest, &read)
	h.Must(b, err)
	return read / mib
}

// topicFiles lists the files that have a suffix, in all of a topic's partitions.
func topicFiles(b *bench, topic *h.Topic, suffix string) []string {
	paths, err := filepath.Glob(filepath.Join(b.node.DataDir(), topic.Name+"-*", "*"+suffix))
	h.Must(b, err)
	return paths
}

// evict drops a topic's files from the page cache.
func evict(b *bench, topic *h.Topic) {
	const dontNeed = 4 // POSIX_FADV_DONTNEED
	for _, path := range topicFiles(b, topic, "") {
		file, err := os.Open(path)
		h.Must(b, err)
		h.Must(b, file.Sync())
		_, _, _ = syscall.Syscall6(syscall.SYS_FADVISE64, file.Fd(), 0, 0, dontNeed, 0, 0)
		file.Close()
	}
}

// inPageCache gives how many MiB of a topic's segments are in the page cache, and how many they have.
func inPageCache(b *bench, topic *h.Topic) (cached, size float64) {
	pageMiB := float64(os.Getpagesize()) / mib
	for _, path := range topicFiles(b, topic, ".log") {
		pages := residence(b, path)
		cached += float64(bytes.Count(pages, []byte{1})) * pageMiB
		size += float64(len(pages)) * pageMiB
	}
	return cached, size
}

// residence gives a byte for each page of a file, which is 1 if the page is cached.
func residence(b *bench, path string) []byte {
	file, err := os.Open(path)
	h.Must(b, err)
	defer file.Close()
	info, err := file.Stat()
	h.Must(b, err)
	if info.Size() == 0 {
		return nil
	}
	mapping, err := syscall.Mmap(int(file.Fd()), 0, int(info.Size()), syscall.PROT_NONE, syscall.MAP_SHARED)
	h.Must(b, err)
	defer func() { h.Must(b, syscall.Munmap(mapping)) }()
	pages := make([]byte, (len(mapping)-1)/os.Getpagesize()+1)
	if _, _, errno := syscall.Syscall(syscall.SYS_MINCORE, uintptr(unsafe.Pointer(&mapping[0])), uintptr(len(mapping)), uintptr(unsafe.Pointer(&pages[0]))); errno != 0 {
		b.Fatal(errno)
	}
	return pages
}
