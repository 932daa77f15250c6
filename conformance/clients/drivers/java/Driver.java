import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Drives the Java client, with the commands and lines that ../README.md describes. */
public record Driver(String address, String topic) {
    private static final Duration POLL = Duration.ofMillis(100);

    public static void main(String[] args) throws ExecutionException, InterruptedException {
        var driver = new Driver(args[1], args[2]);
        switch (args[0]) {
            case "produce" -> driver.produce(args[3]);
            case "transact" -> driver.transact(args[3]);
            case "consume" -> driver.consume(args[3], args[4]);
            case "seek" -> driver.seek(Long.parseLong(args[3]));
            default -> throw new IllegalArgumentException("no such command: " + args[0]);
        }
    }

    private void produce(String codec) throws ExecutionException, InterruptedException {
        try (var producer = producer(Map.of("compression.type", codec))) {
            send(producer, lines());
        }
    }

    private void transact(String id) throws ExecutionException, InterruptedException {
        try (var producer = producer(Map.of("transactional.id", id))) {
            producer.initTransactions();
            for (var line : lines()) {
                var fields = Arrays.asList(line.split("\t"));
                producer.beginTransaction();
                send(producer, fields.subList(1, fields.size()));
                if (fields.get(0).equals("commit")) {
                    producer.commitTransaction();
                } else {
                    producer.abortTransaction();
                }
            }
        }
    }

    private void consume(String group, String protocol) {
        var input = CompletableFuture.runAsync(Driver::lines);
        try (var consumer = consumer(Map.of(
                "group.id", group,
                "group.protocol", protocol,
                "auto.offset.reset", "earliest",
                "auto.commit.interval.ms", "100",
                "isolation.level", "read_committed"))) {
            consumer.subscribe(List.of(topic));
            while (!input.isDone()) {
                consumer.poll(POLL).forEach(Driver::show);
            }
        }
    }

    private void seek(long millis) {
        var partition = new TopicPartition(topic, 0);
        try (var consumer = consumer(Map.of())) {
            consumer.assign(List.of(partition));
            consumer.seek(partition, consumer.offsetsForTimes(Map.of(partition, millis)).get(partition).offset());
            show(consumer.poll(Duration.ofMinutes(1)).iterator().next());
        }
    }

    private void send(KafkaProducer<String, String> producer, List<String> lines)
            throws ExecutionException, InterruptedException {
        for (var sent : lines.stream().map(this::parse).map(producer::send).toList()) {
            sent.get();
        }
    }

    private KafkaProducer<String, String> producer(Map<String, String> settings) {
        return new KafkaProducer<>(Security.toReach(address, settings), new StringSerializer(), new StringSerializer());
    }

    private KafkaConsumer<String, String> consumer(Map<String, String> settings) {
        return new KafkaConsumer<>(Security.toReach(address, settings), new StringDeserializer(), new StringDeserializer());
    }

    private ProducerRecord<String, String> parse(String line) {
        var fields = line.split(" ");
        return new ProducerRecord<>(topic, Integer.valueOf(fields[0]), Long.valueOf(fields[1]), fields[2], fields[3]);
    }

    private static List<String> lines() {
        return new BufferedReader(new InputStreamReader(System.in)).lines().toList();
    }

    private static void show(ConsumerRecord<String, String> r) {
        System.out.println(r.offset() + " " + r.partition() + " " + r.timestamp() + " " + r.key() + " " + r.value());
    }
}
