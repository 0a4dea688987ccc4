//! Finds the secrets in a command, by what they are called and by what they look like.

const MASK: &str = "***";

/// What a part of a secret's name ends with, as in `--api-key`, `--hfToken` and `DB_PASS`.
const NAMES: &[&str] = &[
    "auth",
    "authorization",
    "bearer",
    "cookie",
    "cred",
    "credential",
    "jwt",
    "key",
    "pass",
    "passphrase",
    "passwd",
    "password",
    "pwd",
    "secret",
    "signature",
    "token",
];

/// What the keys of well-known services start with. `eyJ` starts a JSON web token.
const ISSUERS: &[&str] = &["AIza", "AKIA", "ASIA", "eyJ", "ghp_", "glpat-", "hf_", "sk-", "xox"];

/// How far the value of a secret goes on.
#[derive(Clone, Copy, Default, PartialEq)]
enum Until {
    #[default]
    Over,
    ClosingQuote,
    /// The next flag, or the end of the argument.
    FlagOrEnd,
    Flag,
}

/// Masks the values of flags and variables that have a secret's name, logins, the queries of URLs,
/// and what looks like a key. It looks inside each argument too, as `sh -c '...'` and
/// `{"api_key": "..."}` need.
pub fn masked(arguments: impl Iterator<Item = String>) -> Vec<String> {
    let mut reader = Reader::default();
    arguments.map(|argument| reader.argument(&argument)).collect()
}

#[derive(Default)]
struct Reader {
    previous: String,
    until: Until,
    /// The quote that is open in this argument.
    quote: Option<char>,
}

impl Reader {
    fn argument(&mut self, text: &str) -> String {
        // In a script, a space that is not quoted ends a value. Elsewhere it may be part of one.
        let is_script = matches!(&*self.previous, "-c" | "-lc" | "-ec" | "-xc");
        let is_value = !text.starts_with("--") && self.is_value(text);
        let mut kept = String::new();
        for piece in text.split_inclusive(char::is_whitespace) {
            let word = piece.trim_end();
            if !word.is_empty() {
                kept += &if is_value { MASK.into() } else { self.word(word, is_script) };
                self.previous = word.into();
            }
            kept += &piece[word.len()..];
        }
        self.quote = None;
        self.until = if is_value || self.until == Until::Flag { Until::Flag } else { Until::Over };
        kept
    }

    /// Whether what came before makes a secret of `word`.
    fn is_value(&self, word: &str) -> bool {
        let name = &*self.previous;
        let is_flag = name.starts_with('-') && !name.contains('=');
        let awaits_value = is_flag || name.ends_with(['=', ':']) || name == "Bearer";
        let last_name = name.trim_end_matches(['=', ':']).rsplit(['=', ':']).next();
        self.until != Until::Over || awaits_value && is_named(last_name.unwrap_or_default(), word)
    }

    fn word(&mut self, word: &str, is_script: bool) -> String {
        let is_quoted = self.until == Until::ClosingQuote;
        let is_value = is_quoted || !word.starts_with("--") && self.is_value(word);
        for letter in word.chars().filter(|letter| matches!(letter, '"' | '\'')) {
            self.quote = match self.quote {
                None => Some(letter),
                open => open.filter(|open| *open != letter),
            };
        }
        // What has been masked before has lost its closing quote.
        let goes_on = (self.quote.is_some() || word.ends_with('\\')) && !word.ends_with(MASK);
        if is_value {
            self.until = match self.until {
                _ if goes_on && self.quote.is_some() => Until::ClosingQuote,
                Until::ClosingQuote if !goes_on => Until::Over,
                Until::Over => Until::Flag,
                until => until,
            };
            return MASK.into();
        }
        self.until = Until::Over;
        if is_login(&self.previous, word) {
            self.until = if goes_on { Until::ClosingQuote } else { Until::Over };
            return MASK.into();
        }
        let Some(name) = up_to_secret(word) else { return without_keys(&without_login(word)) };
        self.until = match (goes_on, is_script) {
            (true, _) => Until::ClosingQuote,
            (false, true) => Until::Over,
            (false, false) => Until::FlagOrEnd,
        };
        without_keys(&without_login(name)).trim_end_matches(MASK).to_owned() + MASK
    }
}

/// Whether `name` calls `value` a secret. `--max-tokens 9` and `--tokenizer gpt2` do not.
pub(super) fn is_named(name: &str, value: &str) -> bool {
    let is_name = |part: &str| part != "bypass" && NAMES.iter().any(|name| part.ends_with(name));
    let is_plural = |part: &str| part.strip_suffix('s').is_some_and(is_name);
    let mut parts =
        name.split(|letter: char| !letter.is_ascii_alphabetic()).map(str::to_ascii_lowercase);
    parts.any(|part| is_name(&part) || is_plural(&part) && !starts_with_count(value))
}

/// As `9`, `4k` and `1e9,...` do.
fn starts_with_count(value: &str) -> bool {
    let first = value.split([',', '&', ';', '}', '"', '\'']).next().unwrap_or_default();
    let digits = first.trim_end_matches(['k', 'K', 'M', 'B']).replace('_', "");
    first.len() < 16 && digits.parse::<f64>().is_ok()
}

/// As in `--user me:pw`, but not in `--user 1000:1000`.
fn is_login(flag: &str, value: &str) -> bool {
    let is_user = flag == "-u" || flag.starts_with('-') && flag.ends_with("-user");
    let is_ids = value.split(':').all(|id| id.parse::<u32>().is_ok());
    is_user && value.contains(':') && !is_ids
}

/// The start of a word that holds both a secret's name and its value, or a URL with a query.
fn up_to_secret(word: &str) -> Option<&str> {
    let mut at = 0;
    for piece in word.split_inclusive(['=', ':', '?']) {
        at += piece.len();
        let (start, value) = word.split_at(at);
        let is_secret = match piece.strip_suffix(['=', ':']) {
            Some(name) => is_named(name, value) || is_login(name, value),
            None => start.contains("://"),
        };
        // The login's own colon does not end a name.
        let is_in_login = piece.ends_with(':') && value.contains('@') && start.contains("://");
        if is_secret && !value.is_empty() && !is_in_login {
            return Some(start);
        }
    }
    None
}

/// Masks the `user:password` of `scheme://user:password@host`, with or without the scheme.
fn without_login(word: &str) -> String {
    let Some((before, host)) = word.rsplit_once('@') else { return word.into() };
    let start = match before.find("://") {
        Some(scheme) => scheme + "://".len(),
        None if before.contains(':') && !host.starts_with("sha256:") => {
            before.find('=').filter(|at| !before[..*at].contains(':')).map_or(0, |at| at + 1)
        }
        None => return word.into(),
    };
    format!("{}{MASK}@{host}", &before[..start])
}

/// Masks what looks like a key. A file's path is kept, whatever hashes are in it.
fn without_keys(word: &str) -> String {
    let is_url = word.contains("://");
    let is_between = |letter: char| {
        !(letter.is_ascii_alphanumeric() || "_-+.".contains(letter) || letter == '/' && !is_url)
    };
    let mask = |piece: &str| {
        let text = piece.trim_end_matches(is_between);
        let kept = if looks_like_key(text) { MASK } else { text };
        kept.to_owned() + &piece[text.len()..]
    };
    word.split_inclusive(is_between).map(mask).collect()
}

fn looks_like_key(text: &str) -> bool {
    let is_base64 = text.len() >= 40 && !text.contains(['_', '-', '.']);
    if text.contains('/') || text.starts_with("_Z") {
        return is_base64 && has_many_capitals(text);
    }
    let has_issuer = ISSUERS.iter().any(|issuer| text.starts_with(issuer));
    let is_random = |run: &str| {
        let is_digit = |at: usize| run.as_bytes()[at].is_ascii_digit();
        let changes = (1..run.len()).filter(|&at| is_digit(at) != is_digit(at - 1)).count();
        changes >= 6 || has_many_capitals(run)
    };
    let is_lower_case = |run: &str| run.bytes().all(|letter| letter.is_ascii_lowercase());
    let mut runs = text.split(['_', '-', '.']);
    runs.any(|run| run.len() >= 20 && (is_random(run) || has_issuer && !is_lower_case(run)))
}

/// More than `CamelCase` has, in text of both cases. Digits count too.
fn has_many_capitals(text: &str) -> bool {
    let count = |is_kind: fn(&u8) -> bool| text.bytes().filter(is_kind).count();
    let capitals = count(u8::is_ascii_uppercase);
    let is_mixed = capitals > 2 && count(u8::is_ascii_lowercase) > 2;
    is_mixed && 3 * (capitals + count(u8::is_ascii_digit)) >= text.len()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// Arguments are given with `|` between them.
    fn mask(arguments: &str) -> String {
        masked(arguments.split('|').map(String::from)).join("|")
    }

    fn check(cases: &[(&str, &str)]) {
        for (given, stored) in cases {
            assert_eq!(mask(given), *stored);
            assert_eq!(mask(stored), *stored, "a capture's command is masked again as it is read");
        }
    }

    #[test]
    fn values_with_a_secrets_name_are_masked() {
        check(&[
            ("vllm|--api-key|a|--hf_token=b|--lr|1", "vllm|--api-key|***|--hf_token=***|--lr|1"),
            ("--api-keys|a|b|--secrets=c", "--api-keys|***|***|--secrets=***"),
            ("--pass|123456|--jwt|a|--hfToken|b", "--pass|***|--jwt|***|--hfToken|***"),
            ("--env=HF_TOKEN=a", "--env=HF_TOKEN=***"),
            (r#"{"api_key":"a"}"#, r#"{"api_key":***"#),
            (r#"{"n": 1, "api_key": "a"}"#, r#"{"n": 1, "api_key": ***"#),
            ("-H|Authorization: Bearer a", "-H|Authorization: *** ***"),
            ("max_tokens=9,token=a", "max_tokens=9,token=***"),
            (
                "sh|-c|HF_TOKEN=a run --password  b c --lr 1",
                "sh|-c|HF_TOKEN=*** run --password  *** *** --lr 1",
            ),
        ]);
    }

    #[test]
    fn every_word_of_a_value_is_masked() {
        check(&[
            ("--password=a b|x.py", "--password=*** ***|x.py"),
            ("env|PASSWORD=a b|run", "env|PASSWORD=*** ***|run"),
            ("--password|a --b|--lr|1", "--password|*** ***|--lr|1"),
            ("sh|-c|PASSWORD='a --b c' run", "sh|-c|PASSWORD=*** *** *** run"),
            ("sh|-c|export \"PASSWORD=a b\"; run", "sh|-c|export \"PASSWORD=*** *** run"),
            ("sh|-c|PASSWORD=a\\ b run", "sh|-c|PASSWORD=*** *** run"),
            ("sh|-c|run --pass 'a --b' --lr 1", "sh|-c|run --pass *** *** --lr 1"),
            ("sh|-c|cd x\nrun --pass\ta", "sh|-c|cd x\nrun --pass\t***"),
        ]);
    }

    #[test]
    fn logins_and_the_queries_of_urls_are_masked() {
        check(&[
            ("--db|pg://me:pw@host/x", "--db|pg://***@host/x"),
            ("https://x-access-token:pw@host/x", "https://***@host/x"),
            ("--db=me:pw@host", "--db=***@host"),
            ("curl|--user|me:pw|-u|me:pw|x", "curl|--user|***|-u|***|x"),
            ("--proxy-user=me:pw", "--proxy-user=***"),
            ("--data=https://host/x.tar?sv=1&sig=a", "--data=https://host/x.tar?***"),
            ("s3://me:pw@host/x?X-Amz-Expires=1", "s3://***@host/x?***"),
        ]);
    }

    #[test]
    fn what_looks_like_a_key_is_masked_under_any_name() {
        for key in [
            "hf_".to_owned() + &"abcdefghijklmnopQ".repeat(2),
            "sk-proj-".to_owned() + &"aB3dE6gH".repeat(4) + "_x-y",
            "AKIA".to_owned() + &"ABCD".repeat(4),
            "eyJ".to_owned() + &"hbGciOiJ".repeat(3) + ".e30.c2ln",
            "0a1b2c3d4e".repeat(4),
            "aB3dE6gH/".repeat(5),
        ] {
            check(&[(&format!("login|{key}|--with={key},x"), "login|***|--with=***,x")]);
        }
        let hook = "https://host/hooks/T01/".to_owned() + &"aB3dE6gH".repeat(3);
        check(&[(&hook, "https://host/hooks/T01/***")]);
    }

    #[test]
    fn ordinary_arguments_are_kept() {
        for given in [
            "train.py|--max-tokens|9|x.json|--tokenizer=gpt2|--no-auth|--lr|a  b",
            "--max-num-batched-tokens=8k|--num-keys|1_000|{\"max_tokens\": 128}",
            "python|-u|x.py|--user|1000:1000|me@host:/data|image:1@sha256:0|tcp://host:29500",
            "--model|meta-llama/Llama-3.1-405B-Instruct-FP8|Qwen2VLForConditionalGeneration",
            "/cache/snapshots/0a1b2c3d4e0a1b2c3d4e0a1b2c3d4e0a1b2c3d4e/model.safetensors",
            "--hf_model_name_or_path|hf_internationalization_test|20270101120000000000",
            "_ZN2at6native6kernelILi4ENS0ILi1EEEJfEEEvT0|Cijk_Ailk_Bljk_HHS_BH_MT128x128x32",
        ] {
            assert_eq!(mask(given), given);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn no_word_of_a_secret_is_left(
            before in r#"([a-c=:?@/\\"' é-]{0,12}\|){0,3}"#,
            name in "--(api-keys?|secrets|pass|jwt)",
            words in "Z[Z:=@/?-]{0,5}( [Z:=@/?-]{1,5}){0,3}",
        ) {
            for form in [format!("{name}|{words}"), format!("sh|-c|run {name}='{words}' x")] {
                let stored = mask(&format!("{before}--x|{form}"));
                prop_assert!(!stored.contains('Z'), "{stored}");
            }
        }

        #[test]
        fn any_command_keeps_its_number_of_arguments(given in prop::collection::vec("\\PC*", 0..4)) {
            prop_assert_eq!(masked(given.iter().cloned()).len(), given.len());
        }
    }
}
