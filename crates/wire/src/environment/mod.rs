//! What is stored of a process's arguments and environment. Traces get published, so secrets are
//! dropped before they leave the process, and from other tools' traces as those are read.

mod secrets;

use std::env;

pub use secrets::masked;

/// Ranks, jobs and visible devices.
const VARIABLES: &[&str] = &[
    "RANK",
    "WORLD_SIZE",
    "LOCAL_RANK",
    "LOCAL_WORLD_SIZE",
    "OMPI_COMM_WORLD_RANK",
    "OMPI_COMM_WORLD_SIZE",
    "OMPI_COMM_WORLD_LOCAL_RANK",
    "MV2_COMM_WORLD_RANK",
    "MV2_COMM_WORLD_SIZE",
    "PMI_RANK",
    "PMI_SIZE",
    "PMIX_RANK",
    "MPI_RANK",
    "MPI_SIZE",
    "MPI_RANKID",
    "MPI_NRANKS",
    "SLURM_PROCID",
    "SLURM_NTASKS",
    "SLURM_LOCALID",
    "SLURM_JOB_ID",
    "PBS_NODENUM",
    "PBS_O_TASKNUM",
    "OMP_NUM_THREADS",
    crate::counters::PASS_VARIABLE,
];

/// The settings of GPU runtimes.
const PREFIXES: &[&str] = &["CUDA_", "HIP_", "HSA_", "ROCR_", "ROC_", "GPU_", "NCCL_", "RCCL_"];

pub fn allowed_variables() -> Vec<(String, String)> {
    env::vars_os()
        .filter_map(|(name, value)| allowed(name.to_str()?, &value.to_string_lossy()))
        .collect()
}

/// What may be stored of a variable.
pub fn allowed(name: &str, value: &str) -> Option<(String, String)> {
    let is_setting = PREFIXES.iter().any(|start| name.starts_with(start));
    let is_allowed = VARIABLES.contains(&name) || is_setting && !secrets::is_named(name, value);
    is_allowed.then(|| (name.into(), masked([value.into()].into_iter()).concat()))
}

pub fn command() -> Vec<String> {
    masked(env::args_os().map(|word| word.to_string_lossy().into_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stored(name: &str, value: &str) -> Option<String> {
        allowed(name, value).map(|(_, value)| value)
    }

    #[test]
    fn only_known_variables_are_allowed() {
        for (name, value) in [
            ("RANK", "3"),
            (crate::counters::PASS_VARIABLE, "2"),
            ("CUDA_VISIBLE_DEVICES", "GPU-8f3a61c2-77d0-4b1e-9a45-0c1d2e3f4a5b,1"),
            ("NCCL_IB_HCA", "=mlx5_0:1,mlx5_1:1"),
            ("HSA_BYPASS", "on"),
        ] {
            assert_eq!(stored(name, value).as_deref(), Some(value));
        }
        for name in ["OPENAI_API_KEY", "HOME", "GPU_CLOUD_TOKEN", "GPU_CLOUD_KEYS", "GPU_DB_PASS"] {
            assert_eq!(stored(name, "hunter2"), None);
        }
    }

    #[test]
    fn a_secret_in_an_allowed_variable_is_masked() {
        assert_eq!(stored("GPU_BROKER", "amqp://me:pw@host").unwrap(), "amqp://***@host");
    }
}
