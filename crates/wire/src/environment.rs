//! What is stored of a process's arguments and environment. Traces get published, so secrets are
//! dropped before they leave the process, and from other tools' traces as those are read.

use std::env;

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

const SECRET_WORDS: &[&str] = &[
    "key",
    "token",
    "secret",
    "password",
    "passwd",
    "pwd",
    "passphrase",
    "credential",
    "credentials",
    "auth",
    "authorization",
];

const MASK: &str = "***";

pub fn allowed_variables() -> Vec<(String, String)> {
    env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value)))
        .filter(|(name, _)| is_allowed(name))
        .map(|(name, value)| (name, value.to_string_lossy().into_owned()))
        .collect()
}

pub fn is_allowed(name: &str) -> bool {
    let known = VARIABLES.contains(&name) || PREFIXES.iter().any(|start| name.starts_with(start));
    known && !names_a_secret(name)
}

pub fn command() -> Vec<String> {
    masked(env::args_os().map(|word| word.to_string_lossy().into_owned()))
}

/// Whether a flag or variable such as `--api-key`, `--hfToken` or `HF_TOKEN` holds a secret.
/// `--max-tokens` and `--tokenizer` do not.
fn names_a_secret(name: &str) -> bool {
    let mut parts =
        name.split(|letter: char| !letter.is_ascii_alphabetic()).map(str::to_ascii_lowercase);
    parts.any(|part| SECRET_WORDS.iter().any(|secret| part.ends_with(secret)))
}

/// Masks all from a secret's name up to the next flag, and the `user:password@` of a URL. It looks
/// inside each argument too, as `sh -c '...'` and `{"api_key": "..."}` need.
pub fn masked(arguments: impl Iterator<Item = String>) -> Vec<String> {
    let mut is_value = false;
    let mut mask = |word: &str| {
        is_value &= !word.starts_with("--");
        if is_value {
            return if word.is_empty() { String::new() } else { MASK.into() };
        }
        let word = without_login(word);
        let mut names = word.match_indices(['=', ':']).map(|(at, _)| &word[..=at]);
        let Some(name) = names.find(|name| names_a_secret(name)) else {
            is_value = word.starts_with('-') && !word.contains('=') && names_a_secret(&word);
            return word;
        };
        is_value = name == word;
        if is_value { word } else { format!("{name}{MASK}") }
    };
    arguments.map(|text| text.split(' ').map(&mut mask).collect::<Vec<_>>().join(" ")).collect()
}

fn without_login(word: &str) -> String {
    let parts =
        word.split_once("://").and_then(|(scheme, rest)| Some((scheme, rest.rsplit_once('@')?.1)));
    parts.map_or_else(|| word.to_owned(), |(scheme, host)| format!("{scheme}://{MASK}@{host}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mask(arguments: &[&str]) -> Vec<String> {
        masked(arguments.iter().map(|word| word.to_string()))
    }

    #[test]
    fn secrets_in_arguments_are_masked() {
        let given = ["vllm", "--api-key", "sk-1", "--hf_token=hf_2", "--db", "pg://me:pw@host/x"];
        let stored = ["vllm", "--api-key", "***", "--hf_token=***", "--db", "pg://***@host/x"];
        assert_eq!(mask(&given), stored);
        for (given, stored) in [
            (
                "HF_TOKEN=a run --password  b c --lr 1",
                "HF_TOKEN=*** run --password  *** *** --lr 1",
            ),
            ("--env=HF_TOKEN=a", "--env=HF_TOKEN=***"),
            (r#"{"api_key":"a"}"#, r#"{"api_key":***"#),
            ("Authorization: Bearer a", "Authorization: *** ***"),
            ("--hfToken a", "--hfToken ***"),
            ("https://host/?a=1&token=b", "https://host/?a=1&token=***"),
        ] {
            assert_eq!(mask(&[given]), [stored]);
        }
    }

    #[test]
    fn ordinary_arguments_are_kept() {
        let given =
            ["train.py", "--max-tokens", "9", "--tokenizer=gpt2", "--no-auth", "--lr", "a  b"];
        assert_eq!(mask(&given), given);
    }

    #[test]
    fn only_known_variables_are_allowed() {
        assert!(is_allowed("RANK") && is_allowed("HIP_VISIBLE_DEVICES"));
        assert!(
            !is_allowed("OPENAI_API_KEY") && !is_allowed("HOME") && !is_allowed("GPU_CLOUD_TOKEN")
        );
    }
}
