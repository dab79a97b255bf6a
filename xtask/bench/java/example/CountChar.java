package example;

import org.apache.flink.table.functions.ScalarFunction;

/** For Flink, what the plugin in examples/functions is for mqflow. */
public final class CountChar extends ScalarFunction {
  private static final long serialVersionUID = 1;

  public long eval(String text, String wanted) {
    long count = 0;
    for (int at = 0; text != null && at < text.length(); at++) {
      count += text.charAt(at) == wanted.charAt(0) ? 1 : 0;
    }
    return count;
  }
}
