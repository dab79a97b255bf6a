import java.io.EOFException;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.flink.api.common.functions.util.ListCollector;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.DataTypes;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.factories.DeserializationFormatFactory;
import org.apache.flink.table.factories.Factory;
import org.apache.flink.table.factories.FactoryUtil;
import org.apache.flink.table.factories.SerializationFormatFactory;
import org.apache.flink.table.runtime.connector.sink.SinkRuntimeProviderContext;
import org.apache.flink.table.runtime.connector.source.ScanRuntimeProviderContext;
import org.apache.flink.table.types.DataType;
import org.apache.flink.table.types.logical.utils.LogicalTypeParser;
import org.apache.flink.table.types.utils.DataTypeUtils;

/** Reads messages in one of Flink's formats and writes their rows in another, as a connector would. */
public final class FormatPeer {
    private static final ClassLoader LOADER = FormatPeer.class.getClassLoader();

    private FormatPeer() {}

    public static void main(String[] args) throws IOException {
        var wire = new Wire();
        try {
            while (true) {
                boolean withMetadata = wire.text().equals("with-metadata");
                DataType row = DataTypes.of(LogicalTypeParser.parse("ROW<" + wire.text() + "> NOT NULL", LOADER));
                translate(wire, row, withMetadata, wire.properties(), wire.properties());
                wire.put(Wire.END);
                wire.flush();
            }
        } catch (EOFException testEnded) {
            Runtime.getRuntime().halt(0);
        } catch (Exception failure) {
            wire.fail(failure);
        }
    }

    private static void translate(
            Wire wire, DataType row, boolean withMetadata, Map<String, String> from, Map<String, String> to)
            throws Exception {
        var decoding = factory(DeserializationFormatFactory.class, from)
                .createDecodingFormat(null, Configuration.fromMap(from));
        var keys = new ArrayList<String>();
        var metadata = new ArrayList<DataTypes.Field>();
        if (withMetadata) {
            decoding.listReadableMetadata().forEach((key, type) -> {
                keys.add(key);
                metadata.add(DataTypes.FIELD(key, type));
            });
            decoding.applyReadableMetadata(keys);
        }
        var reader = decoding.createRuntimeDecoder(ScanRuntimeProviderContext.INSTANCE, row);
        var writer = factory(SerializationFormatFactory.class, to)
                .createEncodingFormat(null, Configuration.fromMap(to))
                .createRuntimeEncoder(
                        new SinkRuntimeProviderContext(true), DataTypeUtils.appendRowFields(row, metadata));
        reader.open(null);
        writer.open(null);
        List<RowData> rows = new ArrayList<>();
        while (wire.hasItem()) {
            reader.deserialize(wire.bytes(), new ListCollector<>(rows));
        }
        for (RowData each : rows) {
            byte[] message = writer.serialize(each);
            wire.put(Wire.ITEM);
            wire.putBytes(message);
        }
    }

    private static <T extends Factory> T factory(Class<T> kind, Map<String, String> options) {
        return FactoryUtil.discoverFactory(LOADER, kind, options.remove("format"));
    }
}
