import java.io.IOException;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Grouped;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.Produced;

/**
 * Counts the values of a topic exactly once, through a repartition topic and a RocksDB store, until its input closes.
 *
 * <p>Usage: WordCount ADDRESS INPUT OUTPUT STATE_DIR GROUP_PROTOCOL
 */
public final class WordCount {
    public static void main(String[] args) throws IOException {
        var text = Serdes.String();
        var builder = new StreamsBuilder();
        builder.stream(args[1], Consumed.with(text, text))
                .groupBy((key, word) -> word, Grouped.with(text, text))
                .count(Materialized.as("counts"))
                .toStream()
                .mapValues(count -> count.toString())
                .to(args[2], Produced.with(text, text));

        var settings = new Properties();
        settings.put("application.id", "word-count");
        settings.put("bootstrap.servers", args[0]);
        settings.put("state.dir", args[3]);
        settings.put("group.protocol", args[4]);
        settings.put("processing.guarantee", "exactly_once_v2");
        // Without a cache every count is written, so a lost or repeated one shows.
        settings.put("statestore.cache.max.bytes", "0");
        try (var streams = new KafkaStreams(builder.build(), settings)) {
            streams.start();
            System.in.readAllBytes();
        }
    }
}
