//! The README and `docs/`: the commands that need no lab, and all that the pages point to.
#![cfg(target_os = "linux")]

use std::fs;
use std::path::Path;

use ibraw_tests::manual::{Event, LABS, Outcome, Page, Tag, matches};
use ibraw_tests::{Run, command, repository};

const IBRAW: &str = env!("CARGO_BIN_EXE_ibraw");

fn follow(page: &Page) -> usize {
    let folder = tempfile::tempdir().unwrap();
    page.follow(None, folder.path(), Path::new(IBRAW), |step| {
        assert!(!step.command.contains(" -i "), "{}: {} needs a lab", page.name, step.command);
        let mut bash = command("bash");
        bash.words("-e -o pipefail -c").arg(step.script()).env_remove("CLICOLOR_FORCE");
        Outcome::Ended(bash.current_dir(folder.path()).finish())
    })
}

/// The place and text of all that `pick` finds in any page.
fn collect(pick: impl Fn(Event<'_>) -> Option<String>) -> Vec<(String, String)> {
    let of_page = |page: &Page| -> Vec<_> {
        page.events()
            .filter_map(|(event, span)| pick(event).map(|text| (page.place(span.start), text)))
            .collect()
    };
    Page::all().iter().flat_map(of_page).collect()
}

fn code_spans() -> Vec<(String, String)> {
    collect(|event| if let Event::Code(code) = event { Some(code.into()) } else { None })
}

/// The anchors that GitHub gives a page's headings.
fn anchors(page: &Page) -> Vec<String> {
    let headings =
        page.events().filter(|(event, _)| matches!(event, Event::Start(Tag::Heading { .. })));
    let anchor = |heading: &str| {
        let words = heading.trim_matches(['#', ' ', '\n']).to_lowercase().replace(' ', "-");
        words.replace(|c: char| !c.is_alphanumeric() && c != '-' && c != '_', "")
    };
    headings.map(|(_, span)| anchor(&page.text[span])).collect()
}

#[test]
fn the_commands_print_what_the_pages_show() {
    let pages = Page::all();
    let commands: usize = std::thread::scope(|scope| {
        let threads: Vec<_> = pages.iter().map(|page| scope.spawn(|| follow(page))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).sum()
    });
    assert!(commands >= 30, "only {commands} commands were found");
}

#[test]
fn a_page_that_is_wrong_fails() {
    let page =
        |text: &str| Page { name: "wrong.md".into(), text: format!("```console\n{text}\n```") };
    let psns = "$ ibraw send rc-ack bth.psn=1..4 --fields bth.psn";
    for shown in ["1\n2\n3\n4", "1\n...\n4", "...\n2\n..."] {
        assert_eq!(follow(&page(&format!("{psns}\n{shown}"))), 1);
    }
    for shown in ["\n1\n2\n3", "", "\n...\n3\n...2\n...", "\n2\n...", "  # exits 1\n..."] {
        let wrong = page(&format!("{psns}{shown}"));
        assert!(std::panic::catch_unwind(|| follow(&wrong)).is_err(), "{shown}");
    }
}

#[test]
fn every_block_has_a_test() {
    let doctests = fs::read_to_string(repository().join("tests/src/manual/doctests.rs")).unwrap();
    for page in Page::all() {
        for block in page.blocks() {
            let place = &block.place;
            match (&*block.language, &*block.tag) {
                ("sh" | "console", "unrun") => {
                    let unrun =
                        block.steps().into_iter().find(|step| step.command.starts_with("ibraw "));
                    assert!(unrun.is_none(), "{place}: ibraw's own commands must be run");
                }
                ("sh" | "console", lab) if lab.is_empty() || LABS.contains(&lab) => {}
                ("rust", "" | "no_run") => {
                    assert!(doctests.contains(&page.name), "{place}: not in doctests.rs")
                }
                ("ibs", "") => {
                    if let Err(error) = ibraw_script::Script::parse(&block.code) {
                        panic!("{place}: {error}");
                    }
                }
                ("rs" | "py", file) => {
                    let flush =
                        |text: &str| text.lines().map(str::trim).collect::<Vec<_>>().join("\n");
                    let source = flush(&fs::read_to_string(repository().join(file)).unwrap());
                    let excerpt = format!("...{}...", flush(&block.code));
                    assert!(matches(&excerpt, &source), "{place}: not in {file}");
                }
                // python/tests/test_package.py runs these.
                ("pycon", "") => assert!(["README.md", "docs/python.md"].contains(&&*page.name)),
                ("text" | "toml" | "json", "") => {}
                (language, tag) => panic!("{place}: no test takes `{language} {tag}`"),
            }
        }
    }
}

#[test]
fn links_lead_to_files_and_headings() {
    let links = collect(|event| match event {
        Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
            Some(dest_url.into())
        }
        _ => None,
    });
    let broken = links.iter().filter(|(place, link)| {
        let (page, _line) = place.split_once(':').unwrap();
        let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
        let target =
            if file.is_empty() { page.into() } else { Path::new(page).with_file_name(file) };
        let has_anchor =
            || anchors(&Page::read(target.to_str().unwrap())).iter().any(|a| a == anchor);
        let found = repository().join(&target).exists() && (anchor.is_empty() || has_anchor());
        !found && !link.starts_with("https://")
    });
    let broken: Vec<_> = broken.collect();
    assert!(broken.is_empty(), "{broken:?}");

    for page in &Page::all()[1..] {
        let listed =
            links.iter().any(|(place, link)| place.starts_with("README") && *link == page.name);
        assert!(listed, "the README does not list {}", page.name);
    }
}

#[test]
fn the_paths_that_pages_name_exist() {
    let mut paths = code_spans();
    paths.retain(|(_, code)| {
        let top = code.split_once('/').map_or("", |(top, _)| top);
        !["", ".", "..", "target"].contains(&top) && repository().join(top).is_dir()
    });
    assert!(paths.len() >= 10);
    paths.retain(|(_, code)| !repository().join(code.split(' ').next().unwrap()).exists());
    paths.retain(|(_, code)| !code.contains(['*', '{']));
    assert_eq!(paths, []);
}

#[test]
fn the_flags_that_pages_name_exist() {
    let overview = command(IBRAW).arg("--help").run();
    let (jobs, _) = overview.split_once("\nOptions:").unwrap();
    let commands = jobs.lines().filter(|line| line.starts_with("  ") && !line.starts_with("   "));
    let help: String = commands
        .map(|line| command(IBRAW).arg("help").arg(line.split_whitespace().next().unwrap()).run())
        .collect();
    let known: Vec<_> = help.split([' ', '\n', ',', '[']).collect();
    let mut flags = code_spans();
    flags.retain(|(_, code)| code.starts_with("--") || code.starts_with("ibraw "));
    assert!(flags.len() >= 100);
    flags.retain(|(_, code)| {
        code.split(' ').any(|word| word.starts_with("--") && !known.contains(&word))
    });
    assert_eq!(flags, []);
}

#[test]
fn the_page_of_mads_lists_every_attribute() {
    use ibraw_packets::mad::{Attribute, Class};

    let page = Page::read("docs/mads.md");
    for class in [Class::SMP, Class::SA, Class::PMA, Class::CM, Class::CC] {
        for name in (0..=u16::MAX).filter_map(|id| Attribute(id).name_in(class)) {
            assert!(page.text.contains(&format!("`{name}`")), "{name}");
        }
    }
}
