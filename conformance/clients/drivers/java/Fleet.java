import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Executors;
import java.util.zip.CRC32;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Runs many Java clients in one process, by the orders that ../README.md describes. */
public final class Fleet {
    private final String address;
    private KafkaProducer<String, String> plain;
    private KafkaProducer<String, String> transactional;

    private Fleet(String address) {
        this.address = address;
    }

    public static void main(String[] args) {
        Thread.setDefaultUncaughtExceptionHandler((thread, error) -> fail(error));
        var fleet = new Fleet(args[0]);
        var transactions = Executors.newSingleThreadExecutor();
        new BufferedReader(new InputStreamReader(System.in)).lines().forEach(line -> {
            var fields = Arrays.asList(line.split("\t"));
            var rest = fields.subList(1, fields.size());
            switch (fields.get(0)) {
                case "consume" -> new Thread(() -> fleet.consume(rest.get(0), rest.get(1), rest.get(2))).start();
                case "produce" -> fleet.produce(rest);
                case "commit" -> transactions.execute(() -> fleet.transact(rest, true));
                case "abort" -> transactions.execute(() -> fleet.transact(rest, false));
                default -> throw new IllegalArgumentException("no such order: " + fields.get(0));
            }
        });
        System.exit(0);
    }

    private void produce(List<String> records) {
        if (plain == null) {
            plain = producer(Map.of());
        }
        send(plain, records);
    }

    private void transact(List<String> records, boolean commit) {
        if (transactional == null) {
            transactional = producer(Map.of("transactional.id", "java"));
            transactional.initTransactions();
        }
        transactional.beginTransaction();
        send(transactional, records);
        if (commit) {
            transactional.commitTransaction();
        } else {
            transactional.flush();
            transactional.abortTransaction();
        }
    }

    private void consume(String topic, String group, String protocol) {
        var settings = Security.toReach(address, Map.of(
                "group.id", group,
                "group.protocol", protocol,
                "auto.offset.reset", "earliest",
                "isolation.level", "read_committed"));
        try (var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
            consumer.subscribe(List.of(topic));
            while (true) {
                var lines = new StringBuilder();
                for (var r : consumer.poll(Duration.ofSeconds(1))) {
                    var checksum = new CRC32();
                    checksum.update(r.value().getBytes(UTF_8));
                    lines.append(group + " " + r.partition() + " " + r.key() + " " + checksum.getValue() + "\n");
                }
                System.out.print(lines);
            }
        }
    }

    private static void send(KafkaProducer<String, String> producer, List<String> records) {
        for (var text : records) {
            var fields = text.split(" ");
            var record = new ProducerRecord<>(fields[0], Integer.valueOf(fields[1]), fields[2], fields[3]);
            producer.send(record, (metadata, error) -> {
                if (error != null) {
                    fail(error);
                }
            });
        }
    }

    private KafkaProducer<String, String> producer(Map<String, String> own) {
        return new KafkaProducer<>(Security.toReach(address, own), new StringSerializer(), new StringSerializer());
    }

    private static void fail(Throwable error) {
        error.printStackTrace();
        Runtime.getRuntime().halt(1);
    }
}
