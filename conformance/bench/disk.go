package main

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	h "kelpie/conformance/harness"
)

// syncMillis is the median time that it takes to append 1 KiB to a file beside the cluster's data, and sync it.
func (b *bench) syncMillis() float64 {
	file, err := os.CreateTemp(b.cluster.Dir, "sync")
	h.Must(b, err)
	defer file.Close()
	samples := make([]float64, 101)
	for i := range samples {
		started := time.Now()
		_, err := file.Write(make([]byte, kib))
		h.Must(b, errors.Join(err, file.Sync()))
		samples[i] = micros(time.Since(started)) / 1000
	}
	return percentile(samples, 0.5)
}

// deviceBytesWritten syncs all files, and gives the bytes that the block device under the cluster's data has ever been
// sent. Unlike a process's own count, that includes the file system's metadata and journal, and every other process too.
func (b *bench) deviceBytesWritten() float64 {
	const sectorsWrittenField, sectorBytes = 6, 512
	var dir syscall.Stat_t
	h.Must(b, syscall.Stat(b.cluster.Dir, &dir))
	major, minor := dir.Dev>>8&0xfff, dir.Dev&0xff|dir.Dev>>12&0xfff00
	syscall.Sync()
	statistics, err := os.ReadFile(fmt.Sprintf("/sys/dev/block/%d:%d/stat", major, minor))
	if err != nil {
		b.Fatal("set TMPDIR to a folder on a block device:", err)
	}
	sectors, err := strconv.ParseFloat(strings.Fields(string(statistics))[sectorsWrittenField], 64)
	h.Must(b, err)
	return sectors * sectorBytes
}
