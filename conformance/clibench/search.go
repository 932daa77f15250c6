package main

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"

	h "kelpie/conformance/harness"
)

// order takes about 450 bytes as JSON. The fields that are searched come late, so that no parser can stop early.
type order struct {
	ID       int64    `json:"id"`
	Trace    string   `json:"trace"`
	Items    []item   `json:"items"`
	Address  address  `json:"address"`
	Note     string   `json:"note"`
	Tags     []string `json:"tags"`
	Customer string   `json:"customer"`
	Cents    int64    `json:"cents"`
}

type item struct {
	SKU      string `json:"sku"`
	Quantity int64  `json:"quantity"`
}

type address struct {
	Street string `json:"street"`
	City   string `json:"city"`
}

const orderSchema = `{"type": "record", "name": "Order", "fields": [
	{"name": "id", "type": "long"},
	{"name": "trace", "type": "string"},
	{"name": "items", "type": {"type": "array", "items": {"type": "record", "name": "Item", "fields": [
		{"name": "sku", "type": "string"}, {"name": "quantity", "type": "long"}]}}},
	{"name": "address", "type": {"type": "record", "name": "Address", "fields": [
		{"name": "street", "type": "string"}, {"name": "city", "type": "string"}]}},
	{"name": "note", "type": "string"},
	{"name": "tags", "type": {"type": "array", "items": "string"}},
	{"name": "customer", "type": "string"},
	{"name": "cents", "type": "long"}]}`

// About one order in a thousand is this customer's, and as many are dearer than this.
const (
	customer = "customer-0451"
	dear     = 99_900
)

var words = strings.Fields("leave the parcel with a neighbour ring twice gift wrap fragile back door after six Zürich Lyon Porto")

func newOrder(random *rand.Rand, id int64) order {
	phrase := func(count int) []string {
		picked := make([]string, count)
		for i := range picked {
			picked[i] = words[random.IntN(len(words))]
		}
		return picked
	}
	o := order{
		ID: id, Trace: fmt.Sprintf("%016x%016x", random.Uint64(), random.Uint64()),
		Address: address{fmt.Sprint(random.IntN(200), " ", phrase(1)[0], " street"), phrase(1)[0]},
		Note:    strings.Join(phrase(16), " "), Tags: phrase(3),
		Customer: fmt.Sprintf("customer-%04d", random.IntN(1000)), Cents: random.Int64N(100_000),
	}
	for range 3 + random.IntN(3) {
		o.Items = append(o.Items, item{fmt.Sprintf("sku-%07d", random.IntN(1e7)), 1 + random.Int64N(9)})
	}
	return o
}

func (o order) json() []byte {
	text, _ := json.Marshal(o)
	return text
}

// avro is framed as by Confluent's serializer, with schema id 1.
func (o order) avro() []byte {
	out := []byte{0, 0, 0, 0, 1}
	long := func(number int64) { out = binary.AppendVarint(out, number) }
	text := func(texts ...string) {
		for _, text := range texts {
			long(int64(len(text)))
			out = append(out, text...)
		}
	}
	long(o.ID)
	text(o.Trace)
	long(int64(len(o.Items)))
	for _, item := range o.Items {
		text(item.SKU)
		long(item.Quantity)
	}
	long(0)
	text(o.Address.Street, o.Address.City, o.Note)
	long(int64(len(o.Tags)))
	text(o.Tags...)
	long(0)
	text(o.Customer)
	long(o.Cents)
	return out
}

// shop is the same orders in two topics, and how many of them each search must find.
type shop struct {
	json, avro           string
	ofCustomer, dearOnes int
}

// orders are written once, in batches of about the size that Java's producer makes by default.
func (b *bench) orders() *shop {
	if b.shop != nil {
		return b.shop
	}
	const partitions, perBatch = 6, 100
	asJSON, asAvro := b.cluster.NewTopic(b, partitions, nil), b.cluster.NewTopic(b, partitions, nil)
	b.shop = &shop{json: asJSON.Name, avro: asAvro.Name}
	random := rand.New(rand.NewPCG(1, 2))
	for batch := range int64(*searchRecords / perBatch) {
		var jsons, avros []h.Record
		for id := batch * perBatch; id < (batch+1)*perBatch; id++ {
			o, key := newOrder(random, id), fmt.Append(nil, id)
			jsons = append(jsons, h.Record{Timestamp: epoch + id, Key: key, Value: o.json()})
			avros = append(avros, h.Record{Timestamp: epoch + id, Key: key, Value: o.avro()})
			if o.Customer == customer {
				b.shop.ofCustomer++
			}
			if o.Cents > dear {
				b.shop.dearOnes++
			}
		}
		write(asJSON, int32(batch%partitions), h.NewBatch(jsons...).Compressed(h.Codecs["lz4"]).Bytes())
		write(asAvro, int32(batch%partitions), h.NewBatch(avros...).Compressed(h.Codecs["lz4"]).Bytes())
	}
	return b.shop
}

// search times kelpie search, which must print so many orders.
func (b *bench) search(matches int, args ...string) cost {
	return b.measure(b.counting(matches, `"cents":\d+}`), kelpie, append([]string{"search", "-b", b.address()}, args...)...)
}

// pipe times kcat on the orders as JSON, with a filter after it.
func (b *bench) pipe(matches int, filter string) cost {
	script := fmt.Sprintf("set -o pipefail; kcat -C -b %s -t %s -o beginning -e -q | %s", b.address(), b.orders().json, filter)
	return b.measure(b.counting(matches, `"cents":\d+}`), "bash", "-c", script)
}

func (b *bench) where(matches int, condition string) (theirs, ours cost) {
	return b.pipe(matches, "jq -c 'select("+condition+")'"), b.search(matches, b.orders().json, "--where", ".value"+condition)
}

func searchEquality(b *bench) (theirs, ours cost) {
	return b.where(b.orders().ofCustomer, fmt.Sprintf(".customer == %q", customer))
}

func searchComparison(b *bench) (theirs, ours cost) {
	return b.where(b.orders().dearOnes, fmt.Sprint(".cents > ", dear))
}

func searchText(b *bench) (theirs, ours cost) {
	shop := b.orders()
	return b.pipe(shop.ofCustomer, "grep -F "+customer), b.search(shop.ofCustomer, shop.json, "--text", customer)
}

func searchAvro(b *bench) (theirs, ours cost) {
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(map[string]string{"schema": orderSchema})
	}))
	defer registry.Close()
	shop, condition := b.orders(), fmt.Sprint(".value.cents > ", dear)
	return b.search(shop.dearOnes, shop.json, "--where", condition),
		b.search(shop.dearOnes, shop.avro, "--where", condition, "-X", "schema.registry.url="+registry.URL)
}

func searchLast(b *bench) (theirs, ours cost) {
	return b.pipe(10, "tail -n 10"), b.search(10, b.orders().json, "--last", "10")
}
