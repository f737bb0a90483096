//! What a script says of the files that it reads, and `include ... with`.

use std::path::Path;

use ibraw_script::prelude::*;

fn load(main: &str) -> Script {
    let mut files = |path: &Path| match path.to_str().unwrap() {
        "main" => Ok(main.to_owned()),
        "a with b" => Ok(String::new()),
        _ => Ok("send rc-send payload=file:$name.bin".replace("$name", "$(name)")),
    };
    Script::load(Path::new("main"), &mut files).unwrap()
}

#[test]
fn every_file_is_named_before_the_script_runs() {
    for (script, variable, files) in [
        ("send rc-send payload=FILE:my%20data", "", "main|my data"),
        ("expect rc-send bth.psn=$bth.psn payload=file:wanted", "", "main|wanted"),
        ("default payload=file:d\nignore payload=file:i", "", "d|i|main"),
        ("send rc-send payload=$given", "file:x", "main|x"),
        ("option given=y\nsend rc-send payload=file:$given", "x", "main|x"),
        ("let form=file\nsend rc-send payload=$form:x", "", "main|x"),
        ("if 0\nlet p=file:a\nelse\nlet p=file:b\nend", "", "a|b|main"),
        ("repeat 2 as n\nsend rc-send payload=file:part$n\nend", "", "main|part0|part1"),
        ("repeat 1G\nrepeat 1G\nsend rc-send payload=file:x\nend\nend", "", "main|x"),
        ("on c include part with name=z\ninclude a with b", "", "a with b|main|part|z.bin"),
        ("print payload=file:x", "", "main"),
    ] {
        let inputs = load(script).inputs(&[("given".into(), variable.into())]);
        let names: Vec<_> = inputs.iter().map(|path| path.to_str().unwrap()).collect();
        assert_eq!(names.join("|"), files, "{script}");
    }
}

#[test]
fn with_sets_variables_for_an_include() {
    let (mut port, _far) = memory::pair(Link::ETHERNET);
    let mut opened = Vec::new();
    let mut session = Session::new(&mut port).with_payload_files(|path| {
        opened.push(path.to_owned());
        Ok(Payload::Zero(1))
    });
    session.run(&load("include part with peer=192.0.2.2 name=$(1 + 1) # two")).unwrap();
    drop(session);
    assert_eq!(opened, ["2.bin"]);
}
