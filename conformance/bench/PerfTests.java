import java.io.BufferedReader;
import java.io.InputStreamReader;
import org.apache.kafka.tools.ProducerPerformance;

/**
 * Runs Kafka's producer-perf-test once for each line of arguments on standard input, and prints "done" after each. In a
 * JVM of its own, a short test would mostly measure how long the producer takes to be compiled.
 */
public class PerfTests {
    public static void main(String[] unused) throws Exception {
        var input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null; ) {
            ProducerPerformance.main(line.split(" "));
            System.out.println("done");
        }
    }
}
