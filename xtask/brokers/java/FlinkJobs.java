import com.sun.management.OperatingSystemMXBean;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.function.LongSupplier;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.EnvironmentSettings;
import org.apache.flink.table.api.TableEnvironment;

/**
 * Runs each script to its end in one JVM, and prints the CPU seconds that each took. With the
 * property {@code peaks}, each starts from a collected heap, and the most MB that it added
 * to the process follow. The total would count the classes that every earlier job left behind.
 * With the property {@code wall}, the seconds are those of the clock.
 */
public final class FlinkJobs {
  private static final boolean PEAKS = Boolean.getBoolean("peaks");
  private static final boolean WALL = Boolean.getBoolean("wall");
  private static final String RESET_PEAK = "5";
  private static final int UNCOMMIT_MILLIS = 500;

  private FlinkJobs() {}

  public static void main(String[] scripts) {
    OperatingSystemMXBean system = ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class);
    LongSupplier nanos = WALL ? System::nanoTime : system::getProcessCpuTime;
    try {
      for (String script : scripts) {
        if (PEAKS) {
          System.gc();
          Thread.sleep(UNCOMMIT_MILLIS);
          Files.writeString(Path.of("/proc/self/clear_refs"), RESET_PEAK);
        }
        double held = peakMegabytes();
        long before = nanos.getAsLong();
        run(Files.readString(Path.of(script)));
        double seconds = (nanos.getAsLong() - before) / 1e9;
        System.out.println(seconds + (PEAKS ? " " + (peakMegabytes() - held) : ""));
      }
    } catch (Exception failure) {
      failure.printStackTrace();
      System.exit(1);
    }
    System.exit(0);
  }

  private static double peakMegabytes() throws Exception {
    String status = Files.readString(Path.of("/proc/self/status"));
    return Long.parseLong(status.split("VmHWM:\\s*")[1].split(" ")[0]) * 1024 / 1e6;
  }

  private static void run(String script) throws Exception {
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
    for (String statement : script.strip().split(";\\s*(\n|$)")) {
      if (statement.strip().startsWith("SET ")) {
        String[] parts = statement.split("'");
        tables.getConfig().set(parts[1], parts[3]);
      } else {
        tables.executeSql(statement).await();
      }
    }
  }
}
