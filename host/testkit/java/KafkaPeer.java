import java.io.EOFException;
import java.io.IOException;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Random;
import java.util.TreeMap;
import java.util.UUID;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.IntStream;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.ListTopicsOptions;
import org.apache.kafka.clients.admin.ListTransactionsOptions;
import org.apache.kafka.clients.admin.NewPartitionReassignment;
import org.apache.kafka.clients.admin.NewPartitions;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.admin.RecordsToDelete;
import org.apache.kafka.clients.admin.TopicDescription;
import org.apache.kafka.clients.admin.TransactionState;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.ElectionType;
import org.apache.kafka.common.Node;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.acl.AccessControlEntry;
import org.apache.kafka.common.acl.AclBinding;
import org.apache.kafka.common.acl.AclBindingFilter;
import org.apache.kafka.common.acl.AclOperation;
import org.apache.kafka.common.acl.AclPermissionType;
import org.apache.kafka.common.errors.RetriableException;
import org.apache.kafka.common.quota.ClientQuotaAlteration;
import org.apache.kafka.common.quota.ClientQuotaEntity;
import org.apache.kafka.common.quota.ClientQuotaFilter;
import org.apache.kafka.common.resource.PatternType;
import org.apache.kafka.common.resource.ResourcePattern;
import org.apache.kafka.common.resource.ResourceType;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** Kafka's Java client, driven by a test over stdin and stdout. Argument: the broker's address. */
public final class KafkaPeer {
    private static final Duration PATIENCE = Duration.ofSeconds(60);

    private final Wire wire;
    private final Map<String, Object> connection;
    private final Admin admin;

    private KafkaPeer(Wire wire, String address) {
        this.wire = wire;
        connection = Map.of("bootstrap.servers", address, "enable.metrics.push", false, "retry.backoff.ms", 20);
        admin = Admin.create(connection);
    }

    public static void main(String[] args) throws IOException {
        var wire = new Wire();
        try {
            var peer = new KafkaPeer(wire, args[0]);
            while (true) {
                peer.serve(wire.text(), wire.text());
                wire.put(Wire.END);
                wire.flush();
            }
        } catch (EOFException testEnded) {
            Runtime.getRuntime().halt(0);
        } catch (Exception failure) {
            wire.fail(failure);
        } finally {
            // The clients' threads must not keep a failed peer alive, or the test would hang.
            Runtime.getRuntime().halt(1);
        }
    }

    private void serve(String command, String subject) throws Exception {
        switch (command) {
            case "create-topic" -> createTopic(subject, wire.integer(), wire.properties());
            case "create-topic-on" -> createTopicOn(subject, wire.properties());
            case "await-leader" -> awaitLeader(subject, wire.integer(), wire.integer());
            case "await-all-replicas" -> await("every replica", this::areAllReplicasInSync);
            case "move-leaders" -> moveLeaders(new Random(wire.number()));
            case "add-partitions" -> addPartitions(subject, wire.integer());
            case "delete-records" -> deleteRecords(new TopicPartition(subject, wire.integer()), wire.number());
            case "produce" -> produce(subject, wire.text(), wire.properties());
            case "consume" -> consume(subject, wire.text());
            case "end-offsets" -> putEndOffsets(subject);
            case "group-offsets" -> putGroupOffsets(subject, wire.text());
            case "set-group-offsets" -> setGroupOffsets(subject, wire.text());
            case "set-noted-offset" -> {
                var partition = new TopicPartition(wire.text(), 0);
                var offset = new OffsetAndMetadata(wire.number(), wire.text());
                admin.alterConsumerGroupOffsets(subject, Map.of(partition, offset)).all().get();
            }
            case "allow-creating" -> allowCreating(subject, wire.integer() != 0);
            case "limit-client" -> limitClient(subject, wire.integer());
            case "delete-group" -> admin.deleteConsumerGroups(List.of(subject)).all().get();
            case "delete-topic" -> {
                admin.deleteTopics(List.of(subject)).all().get();
                await("the end of " + subject, () -> !admin.listTopics().names().get().contains(subject));
            }
            default -> throw new IllegalArgumentException("unknown command " + command);
        }
    }

    private void createTopic(String topic, int partitions, Map<String, String> configs) throws Exception {
        var asked = new NewTopic(topic, Optional.of(partitions), Optional.empty());
        admin.createTopics(List.of(asked.configs(configs))).all().get();
        awaitLeaders(topic, partitions);
    }

    private void createTopicOn(String topic, Map<String, String> configs) throws Exception {
        var nodes = new ArrayList<Integer>();
        while (wire.hasItem()) {
            nodes.add(wire.integer());
        }
        admin.createTopics(List.of(new NewTopic(topic, Map.of(0, nodes)).configs(configs))).all().get();
        awaitLeaders(topic, 1);
    }

    private void awaitLeader(String topic, int node, int inSync) throws Exception {
        await("node " + node + " to lead " + topic, () -> {
            var first = admin.describeTopics(List.of(topic)).allTopicNames().get().get(topic).partitions().get(0);
            return first.leader() != null && first.leader().id() == node && first.isr().size() == inSync;
        });
    }

    private Collection<TopicDescription> allTopics() throws Exception {
        var names = admin.listTopics(new ListTopicsOptions().listInternal(true)).names().get();
        return new TreeMap<>(admin.describeTopics(names).allTopicNames().get()).values();
    }

    private boolean areAllReplicasInSync() throws Exception {
        var partitions = allTopics().stream().flatMap(topic -> topic.partitions().stream());
        return partitions.allMatch(partition -> partition.isr().size() == partition.replicas().size());
    }

    /** Puts a follower first among each partition's replicas, and has the first one elected. */
    private void moveLeaders(Random random) throws Exception {
        var orders = new HashMap<TopicPartition, Optional<NewPartitionReassignment>>();
        for (var topic : allTopics()) {
            for (var partition : topic.partitions()) {
                var followers = partition.isr().stream().filter(node -> !node.equals(partition.leader())).toList();
                if (!followers.isEmpty()) {
                    var order = new ArrayList<>(partition.replicas().stream().map(Node::id).toList());
                    int chosen = followers.get(random.nextInt(followers.size())).id();
                    Collections.swap(order, 0, order.indexOf(chosen));
                    var key = new TopicPartition(topic.name(), partition.partition());
                    orders.put(key, Optional.of(new NewPartitionReassignment(order)));
                }
            }
        }
        admin.alterPartitionReassignments(orders).all().get();
        // A partition whose chosen follower was just lost keeps its leader.
        var refusals = admin.electLeaders(ElectionType.PREFERRED, orders.keySet()).partitions().get();
        if (refusals.values().stream().allMatch(Optional::isPresent)) {
            throw new IllegalStateException("no leader has changed: " + refusals);
        }
    }

    /** Leaves every other right on the topics that begin with the prefix. */
    private void allowCreating(String prefix, boolean isAllowed) throws Exception {
        var bans = new ArrayList<AclBinding>();
        for (var resource : List.of(
                new ResourcePattern(ResourceType.TOPIC, prefix, PatternType.PREFIXED),
                new ResourcePattern(ResourceType.CLUSTER, "kafka-cluster", PatternType.LITERAL))) {
            var all = new AccessControlEntry("User:*", "*", AclOperation.ALL, AclPermissionType.ALLOW);
            admin.createAcls(List.of(new AclBinding(resource, all))).all().get();
            bans.add(new AclBinding(
                    resource, new AccessControlEntry("User:*", "*", AclOperation.CREATE, AclPermissionType.DENY)));
        }
        if (isAllowed) {
            admin.deleteAcls(bans.stream().map(AclBinding::toFilter).toList()).all().get();
        } else {
            admin.createAcls(bans).all().get();
        }
        await("the ACLs", () -> admin.describeAcls(AclBindingFilter.ANY).values().get().size() == (isAllowed ? 2 : 4));
    }

    private void limitClient(String clientId, double bytesPerSecond) throws Exception {
        var client = new ClientQuotaEntity(Map.of(ClientQuotaEntity.CLIENT_ID, clientId));
        var limits = List.of(
                new ClientQuotaAlteration.Op("producer_byte_rate", bytesPerSecond),
                new ClientQuotaAlteration.Op("consumer_byte_rate", bytesPerSecond));
        admin.alterClientQuotas(List.of(new ClientQuotaAlteration(client, limits))).all().get();
        await("the quota", () -> admin.describeClientQuotas(ClientQuotaFilter.all()).entities().get().containsKey(client));
    }

    private void addPartitions(String topic, int total) throws Exception {
        admin.createPartitions(Map.of(topic, NewPartitions.increaseTo(total))).all().get();
        awaitLeaders(topic, total);
    }

    private void deleteRecords(TopicPartition partition, long before) throws Exception {
        admin.deleteRecords(Map.of(partition, RecordsToDelete.beforeOffset(before))).all().get();
    }

    private void produce(String topic, String ending, Map<String, String> properties) throws Exception {
        boolean transactional = !ending.equals("none");
        var config = new HashMap<>(connection);
        config.put("batch.size", 1 << 17);
        if (transactional) {
            config.put("transactional.id", "peer-" + UUID.randomUUID());
        }
        config.putAll(properties);
        var failure = new AtomicReference<Exception>();
        try (var producer = new KafkaProducer<>(config, new ByteArraySerializer(), new ByteArraySerializer())) {
            if (transactional) {
                producer.initTransactions();
                producer.beginTransaction();
            }
            while (failure.get() == null && wire.hasItem()) {
                producer.send(readRecord(topic), (sent, error) -> failure.compareAndSet(null, error));
            }
            // Without this, an abort would drop the records before they reach the log.
            producer.flush();
            if (failure.get() != null) {
                throw failure.get();
            }
            if (ending.equals("commit")) {
                producer.commitTransaction();
            } else if (ending.equals("abort")) {
                producer.abortTransaction();
            }
        }
        if (transactional) {
            awaitTransactionMarkers();
        }
    }

    private ProducerRecord<byte[], byte[]> readRecord(String topic) throws IOException {
        int partition = wire.integer();
        long timestamp = wire.number();
        var record = new ProducerRecord<>(
                topic,
                partition == Wire.NONE ? null : partition,
                timestamp == Wire.NONE ? null : timestamp,
                wire.bytes(),
                wire.bytes());
        while (wire.hasItem()) {
            record.headers().add(wire.text(), wire.bytes());
        }
        return record;
    }

    private void consume(String topic, String isolation) throws Exception {
        awaitTransactionMarkers();
        var partitions = partitions(topic);
        var config = new HashMap<>(connection);
        config.putAll(Map.of(
                "isolation.level", isolation,
                "auto.offset.reset", "earliest",
                "max.poll.records", 20_000,
                "fetch.max.wait.ms", 10));
        try (var consumer = new KafkaConsumer<>(config, new ByteArrayDeserializer(), new ByteArrayDeserializer())) {
            consumer.assign(partitions);
            var ends = consumer.endOffsets(partitions);
            var deadline = Instant.now().plus(PATIENCE);
            while (partitions.stream().anyMatch(partition -> consumer.position(partition) < ends.get(partition))) {
                var records = consumer.poll(Duration.ofMillis(20));
                for (var partition : records.partitions()) {
                    long end = ends.get(partition);
                    for (var record : records.records(partition)) {
                        if (record.offset() < end) {
                            putRecord(record);
                        }
                    }
                }
                if (!records.isEmpty()) {
                    deadline = Instant.now().plus(PATIENCE);
                } else if (Instant.now().isAfter(deadline)) {
                    throw new TimeoutException("no progress towards the end offsets " + ends);
                }
            }
        }
    }

    private void putRecord(ConsumerRecord<byte[], byte[]> record) throws IOException {
        wire.put(Wire.ITEM, record.partition(), record.offset(), record.timestamp());
        wire.putBytes(record.key());
        wire.putBytes(record.value());
        for (var header : record.headers()) {
            wire.put(Wire.ITEM);
            wire.putText(header.key());
            wire.putBytes(header.value());
        }
        wire.put(Wire.END);
    }

    private void putEndOffsets(String topic) throws Exception {
        awaitTransactionMarkers();
        for (long offset : endOffsets(partitions(topic))) {
            wire.put(Wire.ITEM, offset);
        }
    }

    private void putGroupOffsets(String group, String topic) throws Exception {
        awaitTransactionMarkers();
        for (var entry : admin.listConsumerGroupOffsets(group).partitionsToOffsetAndMetadata().get().entrySet()) {
            if (entry.getKey().topic().equals(topic) && entry.getValue() != null) {
                wire.put(Wire.ITEM, entry.getKey().partition(), entry.getValue().offset());
            }
        }
    }

    private void setGroupOffsets(String group, String topic) throws Exception {
        var offsets = new HashMap<TopicPartition, OffsetAndMetadata>();
        while (wire.hasItem()) {
            offsets.put(new TopicPartition(topic, wire.integer()), new OffsetAndMetadata(wire.number()));
        }
        admin.alterConsumerGroupOffsets(group, offsets).all().get();
    }

    private List<TopicPartition> partitions(String topic) throws Exception {
        int count = admin.describeTopics(List.of(topic)).allTopicNames().get().get(topic).partitions().size();
        return IntStream.range(0, count).mapToObj(index -> new TopicPartition(topic, index)).toList();
    }

    private List<Long> endOffsets(List<TopicPartition> partitions) throws Exception {
        var latest = new HashMap<TopicPartition, OffsetSpec>();
        partitions.forEach(partition -> latest.put(partition, OffsetSpec.latest()));
        // An older client would wait for good for a leader that it remembers, and that is lost.
        try (var fresh = Admin.create(connection)) {
            var found = fresh.listOffsets(latest).all().get();
            return partitions.stream().map(partition -> found.get(partition).offset()).toList();
        }
    }

    /** The controller confirms new partitions before the broker serves them. */
    private void awaitLeaders(String topic, int count) throws Exception {
        await("leaders of " + topic, () -> endOffsets(partitions(topic)).size() == count);
    }

    /** A commit returns before its markers are written, and until then its records stay hidden. */
    private void awaitTransactionMarkers() throws Exception {
        var ending = new ListTransactionsOptions()
                .filterStates(List.of(TransactionState.PREPARE_COMMIT, TransactionState.PREPARE_ABORT));
        await("transaction markers", () -> admin.listTransactions(ending).all().get().isEmpty());
    }

    private static void await(String what, Callable<Boolean> condition) throws Exception {
        var deadline = Instant.now().plus(PATIENCE);
        while (Instant.now().isBefore(deadline)) {
            try {
                if (condition.call()) {
                    return;
                }
            } catch (ExecutionException failure) {
                if (!(failure.getCause() instanceof RetriableException)) {
                    throw failure;
                }
            }
            Thread.sleep(10);
        }
        throw new TimeoutException("waited in vain for " + what);
    }
}
