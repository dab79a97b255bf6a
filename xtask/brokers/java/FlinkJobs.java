import com.sun.management.OperatingSystemMXBean;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.function.LongSupplier;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.EnvironmentSettings;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.api.TableResult;

/**
 * Runs each script to its end in one JVM, and prints the CPU seconds that each took. With the
 * property {@code wall}, the seconds are those of the clock. With {@code serve}, see {@link #serve}.
 */
public final class FlinkJobs {
  private static final boolean SERVE = Boolean.getBoolean("serve");
  private static final boolean WALL = Boolean.getBoolean("wall");
  private static final String RESET_PEAK = "5";
  private static final OperatingSystemMXBean SYSTEM =
      ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class);

  private FlinkJobs() {}

  public static void main(String[] scripts) {
    LongSupplier nanos = WALL ? System::nanoTime : SYSTEM::getProcessCpuTime;
    try {
      for (String script : scripts) {
        long before = nanos.getAsLong();
        submit(script).await();
        System.out.println((nanos.getAsLong() - before) / 1e9);
      }
      if (SERVE) {
        serve();
      }
    } catch (Exception failure) {
      failure.printStackTrace();
      System.exit(1);
    }
    System.exit(0);
  }

  /**
   * Runs the script that each line of the input names. Prints the CPU seconds of its last statement,
   * without planning and the JVM's compilers, and the most MB that the process held meanwhile.
   */
  private static void serve() throws Exception {
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    for (String script; (script = input.readLine()) != null; ) {
      Files.writeString(Path.of("/proc/self/clear_refs"), RESET_PEAK);
      TableResult job = submit(script);
      double before = secondsWithoutCompilers();
      job.await();
      System.out.println((secondsWithoutCompilers() - before) + " " + peakMegabytes());
    }
  }

  /** The compilers' threads must last: {@code -XX:-UseDynamicNumberOfCompilerThreads}. */
  private static double secondsWithoutCompilers() throws IOException {
    long nanos = SYSTEM.getProcessCpuTime();
    try (DirectoryStream<Path> threads = Files.newDirectoryStream(Path.of("/proc/self/task"))) {
      for (Path thread : threads) {
        try {
          if (Files.readString(thread.resolve("comm")).matches("(?s)C[12] Compiler.*")) {
            nanos -= Long.parseLong(Files.readString(thread.resolve("schedstat")).split(" ")[0]);
          }
        } catch (IOException ended) {
          // Another thread ended since the listing.
        }
      }
    }
    return nanos / 1e9;
  }

  private static double peakMegabytes() throws IOException {
    String status = Files.readString(Path.of("/proc/self/status"));
    return Long.parseLong(status.split("VmHWM:\\s*")[1].split(" ")[0]) * 1024 / 1e6;
  }

  /** Waits for every statement but the last. */
  private static TableResult submit(String script) throws Exception {
    Configuration config = new Configuration();
    for (String key : List.of("rest.address", "rest.bind-address", "jobmanager.rpc.address",
        "jobmanager.bind-host", "taskmanager.host", "taskmanager.bind-host")) {
      config.setString(key, "127.0.0.1");
    }
    config.setString("rest.bind-port", "0");
    config.setString("restart-strategy.type", "none");
    config.setString("pipeline.object-reuse", "true");
    TableEnvironment tables =
        TableEnvironment.create(EnvironmentSettings.newInstance().withConfiguration(config).build());
    TableResult last = null;
    for (String statement : Files.readString(Path.of(script)).strip().split(";\\s*(\n|$)")) {
      if (statement.strip().startsWith("SET ")) {
        String[] parts = statement.split("'");
        tables.getConfig().set(parts[1], parts[3]);
      } else {
        if (last != null) {
          last.await();
        }
        last = tables.executeSql(statement);
      }
    }
    return last;
  }
}
