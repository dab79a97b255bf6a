//! A real API server, and a stand-in for the node that would run its pods.

use std::process::Command;

use mqflow_brokers::kubernetes::ApiServer;
use serde_json::Value;
use tempfile::TempDir;

use crate::{Job, Running, or_fail};

/// Killed and deleted on drop.
pub struct Cluster {
    server: ApiServer,
    _folder: TempDir,
}

impl Cluster {
    #[track_caller]
    pub fn start() -> Self {
        let folder = or_fail(TempDir::with_prefix("mqflow-kubernetes-"));
        Self { server: or_fail(ApiServer::start(folder.path())), _folder: folder }
    }

    /// Its stdout, or if it fails its stderr.
    pub fn helm(&self, args: &[&str]) -> Result<String, String> {
        printed(self.server.client("helm").args(args))
    }

    pub fn kubectl(&self, args: &[&str]) -> Result<String, String> {
        printed(self.server.client("kubectl").args(args))
    }

    /// An object as the server has stored it.
    #[track_caller]
    pub fn get(&self, kind: &str, name: &str) -> Value {
        or_fail(serde_json::from_str(&or_fail(self.kubectl(&["get", kind, name, "--output=json"]))))
    }

    /// Runs the container of a StatefulSet's pod as a local process. Its volumes are under the
    /// folder of `node`, and it listens on a free loopback port.
    pub fn run_pod(&self, set: &str, ordinal: u32, node: &Job) -> Running {
        let pod = &self.get("statefulset", set)["spec"]["template"]["spec"];
        let container = &pod["containers"][0];
        assert_eq!(container["command"], serde_json::json!(["mqflow"]));
        assert_eq!(container["env"][0]["valueFrom"]["fieldRef"]["fieldPath"], "metadata.name");
        let mut replacements = vec![
            ("$$".into(), "\0".into()),
            (format!("$({})", text(&container["env"][0]["name"])), format!("{set}-{ordinal}")),
            ("\0".into(), "$".into()),
            (format!("0.0.0.0:{}", container["ports"][0]["containerPort"]), "127.0.0.1:0".into()),
        ];
        for mount in list(&container["volumeMounts"]) {
            let volume = list(&pod["volumes"]).iter().find(|it| it["name"] == mount["name"]);
            let path = text(&mount["mountPath"]);
            for (file, content) in self.files_of(volume.expect("a mount has its volume")) {
                node.write(&format!(".{path}/{file}"), content);
            }
            replacements.push((path.into(), format!(".{path}")));
        }
        let local = |arg| {
            replacements.iter().fold(text(arg).to_owned(), |arg, (from, to)| arg.replace(from, to))
        };
        let args = Vec::from_iter(list(&container["args"]).iter().map(local));
        let secrets = container["envFrom"].as_array().into_iter().flatten();
        let secrets = secrets
            .map(|it| serde_json::json!({ "secret": { "secretName": it["secretRef"]["name"] } }));
        let variables = secrets.flat_map(|secret| self.files_of(&secret));
        let node = variables.fold(node.clone(), |node, (name, value)| {
            node.env(&name, or_fail(String::from_utf8(value)))
        });
        node.spawn_mqflow(&Vec::from_iter(args.iter().map(String::as_str)))
    }

    fn files_of(&self, volume: &Value) -> Vec<(String, Vec<u8>)> {
        use base64::prelude::{BASE64_STANDARD, Engine};
        let (object, is_base64) = if let Some(name) = volume["configMap"]["name"].as_str() {
            (self.get("configmap", name), false)
        } else if let Some(name) = volume["secret"]["secretName"].as_str() {
            (self.get("secret", name), true)
        } else if volume["emptyDir"].is_object() {
            return Vec::new();
        } else {
            (self.get("pvc", text(&volume["persistentVolumeClaim"]["claimName"])), false)
        };
        let bytes = |content| {
            if is_base64 {
                or_fail(BASE64_STANDARD.decode(text(content)))
            } else {
                text(content).into()
            }
        };
        let files = object["data"].as_object().into_iter().flatten();
        files.map(|(name, content)| (name.clone(), bytes(content))).collect()
    }
}

fn text(value: &Value) -> &str {
    value.as_str().expect("a string")
}

fn list(value: &Value) -> &[Value] {
    value.as_array().expect("a list")
}

fn printed(command: &mut Command) -> Result<String, String> {
    let output = or_fail(command.output());
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|it| String::from_utf8_lossy(&it).into_owned());
    if output.status.success() { Ok(stdout) } else { Err(stdout + &stderr) }
}
