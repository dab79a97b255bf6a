import java.io.IOException;
import java.util.Base64;
import java.util.Map;
import java.util.Set;
import org.apache.flink.api.common.serialization.DeserializationSchema;
import org.apache.flink.api.common.serialization.SerializationSchema;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.configuration.ConfigOptions;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.ReadableConfig;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.table.connector.format.DecodingFormat;
import org.apache.flink.table.connector.format.EncodingFormat;
import org.apache.flink.table.connector.sink.DynamicTableSink;
import org.apache.flink.table.connector.source.DynamicTableSource;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.factories.DeserializationFormatFactory;
import org.apache.flink.table.factories.DynamicTableFactory;
import org.apache.flink.table.factories.Factory;
import org.apache.flink.table.factories.FactoryUtil;
import org.apache.flink.table.factories.SerializationFormatFactory;
import org.apache.flink.table.types.DataType;

/**
 * Lines of Base64 around a format that Flink's files cannot hold. That is {@code base64.format},
 * and each of its options follows {@code base64.options.}.
 */
public final class Base64Format implements DeserializationFormatFactory, SerializationFormatFactory {
  private static final ConfigOption<String> FORMAT =
      ConfigOptions.key("format").stringType().noDefaultValue();
  private static final ConfigOption<Map<String, String>> OPTIONS =
      ConfigOptions.key("options").mapType().noDefaultValue();

  @Override
  public String factoryIdentifier() {
    return "base64";
  }

  @Override
  public Set<ConfigOption<?>> requiredOptions() {
    return Set.of(FORMAT, OPTIONS);
  }

  @Override
  public Set<ConfigOption<?>> optionalOptions() {
    return Set.of();
  }

  @Override
  public DecodingFormat<DeserializationSchema<RowData>> createDecodingFormat(
      DynamicTableFactory.Context table, ReadableConfig options) {
    var inner = factory(DeserializationFormatFactory.class, options)
        .createDecodingFormat(table, Configuration.fromMap(options.get(OPTIONS)));
    return new DecodingFormat<>() {
      @Override
      public DeserializationSchema<RowData> createRuntimeDecoder(
          DynamicTableSource.Context context, DataType row) {
        return new Reader(inner.createRuntimeDecoder(context, row));
      }

      @Override
      public ChangelogMode getChangelogMode() {
        return inner.getChangelogMode();
      }
    };
  }

  @Override
  public EncodingFormat<SerializationSchema<RowData>> createEncodingFormat(
      DynamicTableFactory.Context table, ReadableConfig options) {
    var inner = factory(SerializationFormatFactory.class, options)
        .createEncodingFormat(table, Configuration.fromMap(options.get(OPTIONS)));
    return new EncodingFormat<>() {
      @Override
      public SerializationSchema<RowData> createRuntimeEncoder(
          DynamicTableSink.Context context, DataType row) {
        return new Writer(inner.createRuntimeEncoder(context, row));
      }

      @Override
      public ChangelogMode getChangelogMode() {
        return inner.getChangelogMode();
      }
    };
  }

  private static <T extends Factory> T factory(Class<T> kind, ReadableConfig options) {
    return FactoryUtil.discoverFactory(Base64Format.class.getClassLoader(), kind, options.get(FORMAT));
  }

  private record Reader(DeserializationSchema<RowData> inner) implements DeserializationSchema<RowData> {
    @Override
    public void open(InitializationContext context) throws Exception {
      inner.open(context);
    }

    @Override
    public RowData deserialize(byte[] line) throws IOException {
      return inner.deserialize(Base64.getDecoder().decode(line));
    }

    @Override
    public boolean isEndOfStream(RowData row) {
      return false;
    }

    @Override
    public TypeInformation<RowData> getProducedType() {
      return inner.getProducedType();
    }
  }

  private record Writer(SerializationSchema<RowData> inner) implements SerializationSchema<RowData> {
    @Override
    public void open(InitializationContext context) throws Exception {
      inner.open(context);
    }

    @Override
    public byte[] serialize(RowData row) {
      return Base64.getEncoder().encode(inner.serialize(row));
    }
  }
}
