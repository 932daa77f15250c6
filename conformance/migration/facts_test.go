package migration

import (
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	h "kelpie/conformance/harness"
)

// read gives all that clients can learn of the estate and that a move must not change.
func (e *estate) read() facts {
	f := facts{}
	for name, topic := range e.topics() {
		for partition := range e.partitions(topic) {
			f.notePartition(fmt.Sprint(name, "-", partition), topic, partition, topic == e.compacted)
		}
		request := &kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{{Topic: &topic.Name}}}
		described := h.Call[*kmsg.MetadataResponse](e.t, topic.Conn, request)
		f.note("cluster id", *described.ClusterID)
		f.note(name+" id", described.Topics[0].TopicID)
		f.note(name+" partitions", len(described.Topics[0].Partitions))
		f.note(name+" settings", e.configs(kmsg.ConfigResourceTypeTopic, topic.Name, kmsg.ConfigSourceDynamicTopicConfig))
	}
	f.note("defaults for brokers", e.configs(kmsg.ConfigResourceTypeBroker, "", kmsg.ConfigSourceDynamicDefaultBrokerConfig))
	f.note("committed records", committed(e.transactional))
	f.noteTransaction("the finished transaction", e.finished)
	f.noteTransaction("the open transaction", e.open)
	f.noteGroup("the classic group", e.classic)
	f.noteGroup("the consumer group", e.modern.Group)
	f.noteGroup("the transaction's group", e.pending)
	e.noteSecurity(f)
	return f
}

func (e *estate) leaderEpochs() map[string]int32 {
	epochs := map[string]int32{}
	for name, topic := range e.topics() {
		epochs[name] = topic.Placement(0).LeaderEpoch
	}
	return epochs
}

func listed(topic *h.Topic, partition int32, timestamp int64) h.Listed {
	topic.T.Helper()
	answer := topic.ListOffsets(topic.ListOffsetsRequest(partition, timestamp))
	succeeds(topic.T, "ListOffsets", answer.ErrorCode)
	return h.Listed{Offset: answer.Offset, Timestamp: answer.Timestamp}
}

// readAll gives a partition's batches, as its leader serves them to a consumer.
func readAll(topic *h.Topic, partition int32) (log []h.Batch) {
	topic.T.Helper()
	for next, end := listed(topic, partition, h.Earliest).Offset, listed(topic, partition, h.Latest).Offset; next < end; {
		answer := topic.Read(partition, next)
		succeeds(topic.T, "Fetch", answer.ErrorCode)
		batches := h.Batches(topic.T, answer.RecordBatches)
		log, next = append(log, batches...), after(topic, batches)
	}
	return log
}

// committed gives the offsets that a read_committed consumer of partition 0 hands on.
func committed(topic *h.Topic) (offsets []int64) {
	topic.T.Helper()
	for next := int64(0); ; {
		answer := topic.FetchCommitted(0, next)
		if succeeds(topic.T, "Fetch", answer.ErrorCode); next >= answer.LastStableOffset {
			return offsets
		}
		for _, record := range h.Committed(topic.T, answer) {
			offsets = append(offsets, record.Offset)
		}
		next = after(topic, h.Batches(topic.T, answer.RecordBatches))
	}
}

// after is the offset that follows a fetch's batches, of which there must be some.
func after(topic *h.Topic, batches []h.Batch) int64 {
	topic.T.Helper()
	if len(batches) == 0 {
		topic.T.Fatal("a fetch below the end of ", topic.Name, " gave no batch")
	}
	last := batches[len(batches)-1].Header
	return last.FirstOffset + int64(last.LastOffsetDelta) + 1
}

// noteBatches notes the headers, whose checksums stand for the records.
func (f facts) noteBatches(name string, log []h.Batch) {
	for _, batch := range log {
		header := batch.Header
		header.Records = nil
		f.note(fmt.Sprintf("%s batch at %d", name, header.FirstOffset), header)
	}
}

func (f facts) noteRecords(name string, log []h.Batch) {
	for _, batch := range log {
		for _, r := range batch.Records {
			f.note(fmt.Sprintf("%s record at %d", name, r.Offset), []any{r.Timestamp, string(r.Key), r.Value == nil, crc32.ChecksumIEEE(r.Value)})
		}
	}
}

func (f facts) notePartition(name string, topic *h.Topic, partition int32, compacted bool) {
	log, start := readAll(topic, partition), listed(topic, partition, h.Earliest).Offset
	if compacted { // Each replica's cleaner writes batches of its own.
		f.noteRecords(name, log)
	} else {
		f.noteBatches(name, log)
	}
	f.note(name+" earliest", start)
	f.note(name+" latest", listed(topic, partition, h.Latest).Offset)
	f.note(name+" largest time", listed(topic, partition, h.MaxTimestamp))
	f.note(name+" last stable offset", topic.FetchCommitted(partition, start).LastStableOffset)
	f.note(name+" below its start", kerr.ErrorForCode(topic.Read(partition, start-1).ErrorCode))
	for _, batch := range log {
		time := batch.Header.MaxTimestamp
		f.note(fmt.Sprint(name, " at time ", time), listed(topic, partition, time))
	}
	for _, batch := range log {
		if epoch := batch.Header.PartitionLeaderEpoch; f[fmt.Sprint(name, " end of epoch ", epoch)] == "" {
			f.note(fmt.Sprint(name, " end of epoch ", epoch), endOfEpoch(topic, partition, epoch))
		}
	}

	request := &kmsg.DescribeProducersRequest{Topics: []kmsg.DescribeProducersRequestTopic{{Topic: topic.Name, Partitions: []int32{partition}}}}
	answer := h.Call[*kmsg.DescribeProducersResponse](topic.T, topic.Conn, request).Topics[0].Partitions[0]
	succeeds(topic.T, "DescribeProducers", answer.ErrorCode)
	for _, producer := range answer.ActiveProducers {
		f.note(fmt.Sprint(name, " producer ", producer.ProducerID), producer)
	}
}

func endOfEpoch(topic *h.Topic, partition, epoch int32) int64 {
	request := &kmsg.OffsetForLeaderEpochRequest{Version: 4, ReplicaID: -1, Topics: []kmsg.OffsetForLeaderEpochRequestTopic{{
		Topic: topic.Name, Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{{Partition: partition, CurrentLeaderEpoch: -1, LeaderEpoch: epoch}},
	}}}
	answer := h.Call[*kmsg.OffsetForLeaderEpochResponse](topic.T, topic.Conn, request).Topics[0].Partitions[0]
	succeeds(topic.T, "OffsetForLeaderEpoch", answer.ErrorCode)
	return answer.EndOffset
}

func (f facts) noteTransaction(name string, producer *h.TxnProducer) {
	state := producer.Describe()
	var partitions []string
	for _, topic := range state.Topics {
		partitions = append(partitions, fmt.Sprint(topic.Topic, topic.Partitions))
	}
	slices.Sort(partitions)
	state.Topics = nil
	f.note(name, state)
	f.note(name+" partitions", partitions)
}

func (f facts) noteGroup(name string, group *h.Group) {
	request := &kmsg.OffsetFetchRequest{Version: 7, Group: group.Name}
	response := h.Coordinate(group.Coordinator, request, func(r *kmsg.OffsetFetchResponse) int16 { return r.ErrorCode })
	succeeds(group.T, "OffsetFetch", response.ErrorCode)
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			f.note(fmt.Sprint(name, " offset of ", topic.Topic, "-", p.Partition), []any{p.ErrorCode, p.Offset, p.LeaderEpoch, text(p.Metadata)})
		}
	}
	if len(response.Topics) > 0 { // Whether a group exists before its first offset counts is the broker's own affair.
		f.note(name, group.Listing())
	}
}

func text(nullable *string) string {
	if nullable == nil {
		return "null"
	}
	return *nullable
}

// configs gives the settings of a resource that come from one source.
func (e *estate) configs(kind kmsg.ConfigResourceType, name string, source kmsg.ConfigSource) h.Props {
	request := &kmsg.DescribeConfigsRequest{Version: 4, Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kind, ResourceName: name}}}
	resource, set := h.Call[*kmsg.DescribeConfigsResponse](e.t, e.plain.Conn, request).Resources[0], h.Props{}
	succeeds(e.t, "DescribeConfigs", resource.ErrorCode)
	for _, config := range resource.Configs {
		if config.Source == source {
			set[config.Name] = text(config.Value)
		}
	}
	return set
}

// noteSecurity notes the rules and quotas, and checks that the user can log in and is held to the rules.
func (e *estate) noteSecurity(f facts) {
	t, admin := e.t, e.plain.Conn
	f.note("rules", h.Call[*kmsg.DescribeACLsResponse](t, admin, &kmsg.DescribeACLsRequest{
		Version: 3, ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny,
		Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	}).Resources)
	for _, entry := range h.Call[*kmsg.DescribeClientQuotasResponse](t, admin, &kmsg.DescribeClientQuotasRequest{Version: 1}).Entries {
		f.note(fmt.Sprint("quota of ", entry.Entity[0].Type, " ", text(entry.Entity[0].Name)), entry.Values)
	}

	conn, err := h.Dial(e.home.ListenerAddr("USERS"))
	h.Must(t, err)
	defer conn.Close()
	h.Must(t, conn.Authenticate(h.Credentials(mechanism, user, h.PasswordOf(user)), 2))
	for topic, want := range map[*h.Topic]*kerr.Error{e.plain: nil, e.compressed: kerr.TopicAuthorizationFailed} {
		request := topic.FetchRequest(h.FetchPartition(0, 0))
		request.Version = 12
		h.Code(t, "the user's fetch", h.Call[*kmsg.FetchResponse](t, conn, request).Topics[0].Partitions[0].ErrorCode, want)
	}
}
