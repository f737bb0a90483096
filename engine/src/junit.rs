//! Results as JUnit XML, which CI servers show.

use std::fmt::Write;
use std::time::Duration;

/// How one case ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict<'a> {
    /// All was well.
    Passed,
    /// The device under test did wrong.
    Failed {
        /// One line.
        message: &'a str,
        /// All that is known.
        details: &'a str,
    },
    /// The test itself could not be carried out.
    Error {
        /// One line.
        message: &'a str,
        /// All that is known.
        details: &'a str,
    },
    /// It was not judged, for this reason.
    Skipped(&'a str),
}

/// A report of one suite. Save its [document](Self::document) with an
/// [`OutputFile`](crate::OutputFile) of the kind [`Junit`](crate::FileKind::Junit).
#[derive(Clone, Debug, Default)]
pub struct Junit {
    cases: String,
    tests: u64,
    failures: u64,
    errors: u64,
    skipped: u64,
    time: Duration,
}

impl Junit {
    /// A report with no cases yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a case. Any text is safe.
    pub fn add(&mut self, name: &str, time: Duration, verdict: Verdict<'_>) {
        self.tests += 1;
        self.time += time;
        let (name, seconds) = (escaped(name), time.as_secs_f64());
        let _ = write!(
            self.cases,
            "    <testcase classname=\"ibraw\" name=\"{name}\" time=\"{seconds:.3}\""
        );
        let (tag, count, message, details) = match verdict {
            Verdict::Passed => return self.cases.push_str("/>\n"),
            Verdict::Failed { message, details } => {
                ("failure", &mut self.failures, message, details)
            }
            Verdict::Error { message, details } => ("error", &mut self.errors, message, details),
            Verdict::Skipped(reason) => ("skipped", &mut self.skipped, reason, ""),
        };
        *count += 1;
        let (message, details) = (escaped(message), escaped(details));
        let _ = writeln!(
            self.cases,
            ">\n      <{tag} message=\"{message}\">{details}</{tag}>\n    </testcase>"
        );
    }

    /// The XML.
    pub fn document(&self) -> String {
        let Self { cases, tests, failures, errors, skipped, time } = self;
        let skipped = if *skipped > 0 { format!(" skipped=\"{skipped}\"") } else { String::new() };
        let totals = format!(
            "tests=\"{tests}\" failures=\"{failures}\" errors=\"{errors}\" time=\"{:.3}\"",
            time.as_secs_f64()
        );
        format!(
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {totals}>\n  \
             <testsuite name=\"ibraw\" {totals}{skipped}>\n{cases}  </testsuite>\n</testsuites>\n"
        )
    }
}

/// XML 1.0 has no way to write most control characters.
fn escaped(text: &str) -> String {
    let mut xml = String::new();
    for letter in text.chars() {
        match letter {
            '&' => xml.push_str("&amp;"),
            '<' => xml.push_str("&lt;"),
            '>' => xml.push_str("&gt;"),
            '"' => xml.push_str("&quot;"),
            '\u{fffe}' | '\u{ffff}' => xml.extend(letter.escape_default()),
            _ if letter.is_control() && letter != '\n' => xml.extend(letter.escape_default()),
            _ => xml.push(letter),
        }
    }
    xml
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text() {
        let mut junit = Junit::default();
        junit.add("a\"<&\u{1b}", Duration::from_millis(5), Verdict::Passed);
        junit.add("b", Duration::ZERO, Verdict::Error { message: "</error>", details: "</error>" });
        let document = junit.document();
        assert!(
            document.contains(r#"tests="2" failures="0" errors="1" time="0.005""#),
            "{document}"
        );
        assert!(document.contains(r#"name="a&quot;&lt;&amp;\u{1b}""#), "{document}");
        assert_eq!(document.matches("</error>").count(), 1, "{document}");
    }
}
