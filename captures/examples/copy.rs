//! Copies a capture into another format, or only counts its bytes: `copy IN [OUT]`.

use std::error::Error;
use std::path::Path;

use ibraw_captures::{Reader, Writer};

fn main() -> Result<(), Box<dyn Error>> {
    let mut names = std::env::args_os().skip(1);
    let input = names.next().ok_or("usage: copy IN [OUT]")?;
    let mut reader = Reader::open(&input)?;
    if let Some(output) = names.next() {
        let mut writer = Writer::create(output, &[Path::new(&input)])?;
        while let Some(record) = reader.next_record()? {
            writer.write(record)?;
        }
        writer.finish()?;
    } else {
        let mut bytes = 0;
        while let Some(record) = reader.next_record()? {
            bytes += std::hint::black_box(record).bytes.len();
        }
        println!("{} frames, {bytes} bytes", reader.frames_read());
    }
    Ok(())
}
