// Command go-driver drives a Go client, with the commands and lines that ../README.md describes.
// Its first argument names the library.
package main

import (
	"context"
	"io"
	"log"
	"os"
	"strconv"
	"time"
)

const commitInterval = 100 * time.Millisecond

// target is where a driver reads and writes.
type target struct{ address, topic string }

// A driver ends the process at its first error.
type driver interface {
	produce(codec string, records []record)
	transact(id string, transactions []transaction)
	consume(ctx context.Context, group, protocol string)
	seek(at time.Time)
}

func main() {
	library, command, args := os.Args[1], os.Args[2], os.Args[5:]
	to := target{address: os.Args[3], topic: os.Args[4]}
	client := map[string]driver{"franz-go": franzGo(to), "sarama": saramaGo(to), "kafka-go": kafkaGo(to)}[library]
	switch command {
	case "produce":
		client.produce(args[0], parseRecords(inputLines()))
	case "transact":
		client.transact(args[0], parseTransactions(inputLines()))
	case "consume":
		client.consume(whileInputIsOpen(), args[0], args[1])
	case "seek":
		client.seek(time.UnixMilli(must(strconv.ParseInt(args[0], 10, 64))))
	default:
		log.Fatal("no such command: ", command)
	}
}

func whileInputIsOpen() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	go func() { must(io.ReadAll(os.Stdin)); cancel() }()
	return ctx
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
