package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"
)

type record struct {
	partition  int32
	time       time.Time
	key, value []byte
}

type transaction struct {
	commit  bool
	records []record
}

func inputLines() []string {
	return strings.Split(strings.TrimSpace(string(must(io.ReadAll(os.Stdin)))), "\n")
}

func parseRecords(lines []string) []record {
	records := make([]record, len(lines))
	for i, line := range lines {
		r, millis := &records[i], int64(0)
		must(fmt.Sscan(line, &r.partition, &millis, &r.key, &r.value))
		r.time = time.UnixMilli(millis)
	}
	return records
}

func parseTransactions(lines []string) (transactions []transaction) {
	for _, line := range lines {
		fields := strings.Split(line, "\t")
		transactions = append(transactions, transaction{fields[0] == "commit", parseRecords(fields[1:])})
	}
	return transactions
}

func show(offset int64, r record) {
	fmt.Printf("%d %d %d %s %s\n", offset, r.partition, r.time.UnixMilli(), r.key, r.value)
}
