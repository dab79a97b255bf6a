//! The Helm chart, against a real API server. Its pods run as local processes.

use mqflow_testkit::kafka::{self, Record};
use mqflow_testkit::kubernetes::Cluster;
use mqflow_testkit::s3::S3;
use mqflow_testkit::{Job, Running, Server, Signal, wait_until};
use serde_json::{Value, json};

const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../deploy/mqflow");
const SCRIPT: &str = "CREATE TABLE input (n STRING) WITH ('connector' = 'kafka', 'format' = 'raw',
      'properties.bootstrap.servers' = '${brokers}', 'topic' = '${topic}',
      'properties.group.id' = '${topic}', 'scan.startup.mode' = 'earliest-offset');
    SELECT n || '${suffix}' FROM input;";
/// Neither Helm nor Kubernetes may expand any of it.
const SUFFIX: &str = " $(POD_NAME) {{ .x }} \"é\": $$";

fn upgrade(cluster: &Cluster, release: &str, values: &Value) -> Result<String, String> {
    let folder = Job::new("");
    let file = folder.write("values.json", values.to_string()).display().to_string();
    cluster.helm(&["upgrade", "--install", release, CHART, "--values", &file, "--force-conflicts"])
}

fn await_probes(cluster: &Cluster, pod: &Running) {
    let set = cluster.get("statefulset", "orders");
    let container = &set["spec"]["template"]["spec"]["containers"][0];
    for probe in ["livenessProbe", "readinessProbe"].map(|it| &container[it]["httpGet"]) {
        assert_eq!(probe["port"], container["ports"][0]["name"]);
        let path = probe["path"].as_str().unwrap();
        wait_until(path, || Server::of(pod).get(path).starts_with("HTTP/1.1 200"));
    }
}

#[test]
fn a_release_goes_from_one_pod_to_replicas_and_back() {
    let (cluster, kafka, node) = (Cluster::start(), kafka::shared(), Job::new(""));
    let topic = kafka.new_topic("chart", 2);
    let brokers = format!("--from-literal=brokers={}", kafka.address());
    cluster.kubectl(&["create", "secret", "generic", "login", &brokers]).unwrap();
    let mut values = json!({
        "job": SCRIPT,
        "secretName": "login",
        "variables": { "topic": topic, "suffix": SUFFIX },
        "settings": { "execution.checkpointing.interval": "200ms" },
    });
    // Each pod must print one new row, and none of the earlier ones.
    let run_pods = |values: &Value, count: u32, row: &str| {
        upgrade(&cluster, "orders", values).unwrap();
        let pods =
            Vec::from_iter((0..count).map(|ordinal| cluster.run_pod("orders", ordinal, &node)));
        pods.iter().for_each(|pod| await_probes(&cluster, pod));
        if count > 1 {
            pods.iter().for_each(|pod| drop(pod.wait_for_stderr("now reading")));
        }
        kafka.produce(&topic, (0..count).map(|it| Record::new(row).partition(it as i32)));
        pods.iter().for_each(|pod| drop(pod.wait_for_stdout(row)));
        for pod in pods {
            assert_eq!(pod.stop(Signal::TERM).success().lines(), [format!("+I[{row}{SUFFIX}]")]);
        }
        cluster.kubectl(&["scale", "statefulset", "orders", "--replicas=0"]).unwrap();
    };
    run_pods(&values, 1, "alone");
    assert!(node.dir().join("var/lib/mqflow/checkpoint").exists());
    values["replicas"] = 2.into();
    run_pods(&values, 2, "shared");
    (values["replicas"], values["fromGroup"]) = (1.into(), true.into());
    run_pods(&values, 1, "back");

    // The server warns of each workload whose pods the strictest standard would refuse.
    let strict = "pod-security.kubernetes.io/warn=restricted";
    cluster.kubectl(&["label", "namespace", "default", strict]).unwrap();
    let touch = ["--warnings-as-errors", "rollout", "restart", "statefulset/orders"];
    cluster.kubectl(&touch).unwrap();
}

#[test]
fn replicas_share_their_state_on_s3_and_one_pod_takes_it_back() {
    let (cluster, kafka, bucket) = (Cluster::start(), kafka::shared(), S3::bucket());
    let (topic, node) = (kafka.new_topic("chart", 2), Job::new(""));
    let keys = bucket
        .variables()
        .into_iter()
        .map(|(name, value)| format!("--from-literal={name}={value}"));
    let words = Vec::from_iter(
        ["create", "secret", "generic", "lake"].map(String::from).into_iter().chain(keys),
    );
    cluster.kubectl(&Vec::from_iter(words.iter().map(String::as_str))).unwrap();
    let mut values = json!({
        "job": SCRIPT.replace("n || '${suffix}'", "COUNT(*)"),
        "variables": { "topic": topic, "brokers": kafka.address() },
        "settings": { "execution.checkpointing.interval": "200ms" },
        "stateUrl": bucket.url("state"),
        "stateSecretName": "lake",
    });
    for (replicas, count) in [(2, "[1]"), (1, "+U[2]")] {
        values["replicas"] = replicas.into();
        upgrade(&cluster, "orders", &values).unwrap();
        let pods =
            Vec::from_iter((0..replicas).map(|ordinal| cluster.run_pod("orders", ordinal, &node)));
        pods.iter().for_each(|pod| await_probes(&cluster, pod));
        kafka.produce(&topic, [Record::new("order")]);
        wait_until("the order is counted", || pods.iter().any(|pod| pod.stdout().contains(count)));
        assert_eq!(bucket.names("state/replicas").is_empty(), replicas == 1);
        pods.into_iter().for_each(|pod| drop(pod.stop(Signal::TERM).success()));
    }
}

#[test]
fn scaling_follows_the_lag_but_never_strands_an_mqtt_session() {
    let cluster = Cluster::start();
    cluster.helm(&["lint", "--strict", CHART, "--set", "job=SELECT 1"]).unwrap();
    let scaled = |job| json!({ "job": job, "autoscaling": { "enabled": true } });
    upgrade(&cluster, "scaled", &scaled(SCRIPT)).unwrap();
    let metric = &cluster.get("hpa", "scaled")["spec"]["metrics"][0]["pods"];
    assert_eq!(metric["metric"]["name"], "mqflow_lag_messages");
    assert_eq!(metric["target"]["averageValue"], "1M");
    assert!(cluster.kubectl(&["get", "pvc", "scaled"]).is_err());

    let mqtt = "CREATE TABLE t (n INT) WITH ('connector' = 'mqtt')";
    let refusal = |values| upgrade(&cluster, "sensors", &values).unwrap_err();
    assert!(refusal(json!({})).contains("--set-file job="));
    assert!(refusal(json!({ "job": mqtt, "replica": 3 })).contains("replica"));
    assert!(refusal(scaled(mqtt)).contains("autoscaling cannot apply"));
    upgrade(&cluster, "sensors", &json!({ "job": mqtt })).unwrap();
    assert!(refusal(json!({ "job": mqtt, "replicas": 2 })).contains("empty their sessions"));
    let agreed = json!({ "job": mqtt, "replicas": 2, "abandonMqttSessions": true });
    upgrade(&cluster, "sensors", &agreed).unwrap();
    upgrade(&cluster, "sensors", &json!({ "job": mqtt, "replicas": 3 })).unwrap();
    assert!(refusal(json!({ "job": mqtt, "replicas": 2 })).contains("empty their sessions"));
}

#[test]
fn every_value_reaches_the_pod_or_its_volume() {
    let cluster = Cluster::start();
    let term = json!({ "matchExpressions": [{ "key": "zone", "operator": "Exists" }] });
    let required = json!({ "nodeSelectorTerms": [term] });
    let values = json!({
        "job": SCRIPT,
        "volume": { "size": "3Gi", "storageClassName": "fast" },
        "image": { "repository": "own", "tag": "7", "pullPolicy": "Always" },
        "imagePullSecrets": [{ "name": "puller" }],
        "metricsPort": 9300,
        "stopTimeoutSeconds": 50,
        "resources": { "limits": { "memory": "1Gi" } },
        "podAnnotations": { "team": "data" },
        "nodeSelector": { "disk": "ssd" },
        "tolerations": [{ "key": "spot", "operator": "Exists" }],
        "affinity": { "nodeAffinity": { "requiredDuringSchedulingIgnoredDuringExecution": required } },
    });
    upgrade(&cluster, "tuned", &values).unwrap();

    let template = &cluster.get("statefulset", "tuned")["spec"]["template"];
    let (pod, container) = (&template["spec"], &template["spec"]["containers"][0]);
    for key in ["imagePullSecrets", "nodeSelector", "tolerations", "affinity"] {
        assert_eq!(pod[key], values[key]);
    }
    assert_eq!(template["metadata"]["annotations"]["team"], "data");
    assert_eq!(pod["terminationGracePeriodSeconds"], 60);
    assert!(
        container["args"].as_array().unwrap().contains(&json!("--set=mqflow.stop-timeout=50s"))
    );
    assert_eq!(container["image"], "own:7");
    assert_eq!(container["imagePullPolicy"], "Always");
    assert_eq!(container["ports"][0]["containerPort"], 9300);
    assert_eq!(container["resources"]["limits"]["memory"], "1Gi");
    let claim = &cluster.get("pvc", "tuned")["spec"];
    assert_eq!(claim["storageClassName"], "fast");
    assert_eq!(claim["resources"]["requests"]["storage"], "3Gi");

    let on_s3 = json!({ "job": SCRIPT, "stateUrl": "s3://lake/job" });
    upgrade(&cluster, "diskless", &on_s3).unwrap();
    let pod = &cluster.get("statefulset", "diskless")["spec"]["template"]["spec"];
    let container = &pod["containers"][0];
    assert!(container["args"].as_array().unwrap().contains(&json!("--state-dir=s3://lake/job")));
    let scratch = &container["volumeMounts"][1];
    assert_eq!(container["env"][1], json!({ "name": "TMPDIR", "value": scratch["mountPath"] }));
    assert_eq!(pod["volumes"][1], json!({ "name": scratch["name"], "emptyDir": {} }));
    assert!(cluster.kubectl(&["get", "pvc", "diskless"]).is_err());
    let idle_keys = json!({ "job": SCRIPT, "stateSecretName": "lake" });
    assert!(upgrade(&cluster, "diskless", &idle_keys).unwrap_err().contains("keys for stateUrl"));

    let bounds =
        json!({ "enabled": true, "minReplicas": 2, "maxReplicas": 5, "lagPerReplica": 700 });
    upgrade(&cluster, "bounded", &json!({ "job": SCRIPT, "autoscaling": bounds })).unwrap();
    let scaler = &cluster.get("hpa", "bounded")["spec"];
    assert_eq!([&scaler["minReplicas"], &scaler["maxReplicas"]], [2, 5]);
    assert_eq!(scaler["metrics"][0]["pods"]["target"]["averageValue"], "700");
}
