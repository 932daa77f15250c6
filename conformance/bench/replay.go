package main

import (
	"bytes"
	"os"
	"path/filepath"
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
}

// replay has six consumers read 6 GiB from disk, each its own partition, beside a live stream of 500 records a second.
func replay(b *bench) []figure { return replayBesideLive(b, coldHistory(b)) }

// replayCapped is replay on a node whose memory, page cache included, is a third of the data. Another topic holds the
// live tail: 512 MiB that were written just before, and that a consumer which has fallen behind is about to read.
func replayCapped(b *bench) []figure {
	history, tail := coldHistory(b), b.cluster.NewTopic(b, 1, nil)
	fill(tail, 1, 2048, events(historyRecords, kib, kgo.CodecNone), historyRecords)
	figures := replayBesideLive(b, history)[1:3]
	cached, size := inPageCache(b, tail)
	left, _ := inPageCache(b, history)
	return append(figures,
		figure{unit: "% of tail evicted", value: 100 * (1 - cached/size), limit: 5},
		// Unlike the tail's share, this is not made worse by a machine that reclaims idle pages of its own accord.
		figure{unit: "MiB of history cached", value: left})
}

// Each replayer has a partition of so many batches, of so many records.
const replayers, historyBatches, historyRecords = 6, 4096, 256

func coldHistory(b *bench) *h.Topic {
	history := b.cluster.NewTopic(b, replayers, nil)
	fill(history, replayers, historyBatches, events(historyRecords, kib, kgo.CodecNone), historyRecords)
	evict(b, history)
	return history
}

func replayBesideLive(b *bench, history *h.Topic) []figure {
	l := startLive(b, 1, 1, 2*time.Millisecond)
	defer l.stop()
	time.Sleep(*warmUp)
	quiet, _ := l.observe(func() { time.Sleep(*window) })
	started := time.Now()
	busy, _ := l.observe(func() {
		var running sync.WaitGroup
		for partition := range int32(replayers) {
			r := newReader(history)
			running.Go(func() {
				for offset := int64(0); offset < historyBatches*historyRecords; {
					offset = r.advance(r.fetch(r.FetchRequest(h.FetchPartition(partition, offset))).Topics[0].Partitions[0], offset)
				}
			})
		}
		running.Wait()
	})
	return []figure{
		{unit: "live p99 µs, quiet", value: percentile(quiet, 0.99), goal: 1.5},
		{unit: "live p99 µs, in replay", value: percentile(busy, 0.99), goal: 5},
		{unit: "wall µs/MiB", value: micros(time.Since(started)) / (replayers * historyBatches * historyRecords / 1024), goal: 0.9},
		{unit: "peak MiB", value: peakMemoryMiB(b.node.PID()), goal: 8},
	}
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
