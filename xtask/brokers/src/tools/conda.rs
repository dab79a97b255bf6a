//! Programs that Debian lacks, or would start as a service. They come from conda-forge, through
//! conda's own library.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use super::{debian, folder, holds, python, run};
use crate::{layout, quick};

const CLIENT: &str = "py-rattler==0.28.0";

/// Packages that share a folder under `target/tools`.
pub(crate) struct Environment {
    name: &'static str,
    packages: &'static [&'static str],
}

pub(super) const KUBERNETES: Environment = Environment {
    name: "kubernetes",
    packages: &["etcd", "kubernetes-client", "kubernetes-helm>=4", "kubernetes-server"],
};
pub(crate) const KERBEROS: Environment = Environment { name: "kerberos", packages: &["krb5"] };
pub(crate) const POSTGRES: Environment =
    Environment { name: "postgres", packages: &["postgresql=18"] };
pub(crate) const MYSQL: Environment =
    Environment { name: "mysql", packages: &["mysql-server=8.3", "mysql-client=8.3"] };
pub(crate) const SEAWEEDFS: Environment =
    Environment { name: "seaweedfs", packages: &["seaweedfs=4.18"] };

const HAS_KUBERNETES: &str = "command -v etcd && command -v kubectl && command -v kube-apiserver \
                              && helm upgrade --help | grep -e --force-conflicts";

impl Environment {
    fn home(&self) -> PathBuf {
        folder().join(self.name)
    }

    pub(super) fn programs(&self) -> PathBuf {
        self.home().join("prefix/bin")
    }

    pub(crate) fn program(&self, name: &str) -> PathBuf {
        quick::forbid(&format!("`{name}`"));
        self.programs().join(name)
    }

    /// Fetches the packages on first use.
    pub(crate) fn provide(&self) -> Result<()> {
        quick::forbid(self.name);
        let _lock = layout::lock(&self.home())?;
        let (done, packages) = (self.home().join("installed"), self.packages.join(", "));
        if std::fs::read_to_string(&done).is_ok_and(|installed| installed == packages) {
            return Ok(());
        }
        debian::provide(&[&[debian::PYTHON]])?;
        self.fetch().with_context(|| format!("cannot fetch {packages} from conda-forge"))?;
        layout::write(&done, &packages)
    }

    fn fetch(&self) -> Result<()> {
        let (home, packages) = (self.home(), self.packages);
        eprintln!("Fetching {} from conda-forge, into {}", packages.join(", "), home.display());
        let script = home.join("conda_install.py");
        layout::write(&script, include_str!("../../python/conda_install.py"))?;
        run(Command::new(python::with(CLIENT)?).arg(script).arg(home.join("prefix")).args(packages))
    }
}

/// Fetches them all, unless the `PATH` has them all.
pub fn provide_kubernetes() -> Result<()> {
    quick::forbid("Kubernetes");
    let _lock = layout::lock(&KUBERNETES.home())?;
    if holds(HAS_KUBERNETES) {
        return Ok(());
    }
    (KUBERNETES.fetch())
        .context("cannot fetch helm 4, kubectl, kube-apiserver and etcd: put them on the PATH")
}
