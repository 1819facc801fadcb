//! Writes a checkpoint: links what the last one had into a tip, adds what is new, syncs, renames.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use cannery_pages::{Base, Digest, Layer, PAGE_SIZE, PageMap, Source};
use cannery_protocol::encoding::encode;

use crate::checkpoint::Stack;
use crate::manifest::{Entry, EntryWriter, MANIFEST, MEMORIES, MODULE, Manifest, STATE};
use crate::merge::overlays_to_keep;
use crate::overlay::OverlayWriter;
use crate::{Checkpoint, Contents, Disk, Hash, Result, catch_damage};

pub struct Written {
    pub checkpoint: Checkpoint,
    /// The memories as they are now stored, for those of the state to move onto.
    pub memories: BTreeMap<Digest, PageMap>,
    /// What the state would take with no waste and nothing shared.
    pub live_bytes: u64,
    /// Whether it has let go of every overlay of the checkpoint before.
    pub merged_all: bool,
}

/// Writes a checkpoint outside any subnet's folder. It shares what it can with `previous`.
pub fn write_checkpoint(
    disk: &Disk,
    folder: &Path,
    previous: Option<&Checkpoint>,
    contents: &Contents,
) -> Result<Checkpoint> {
    let path = folder.with_extension("tip");
    let tip = Tip { disk, path: &path, folder, previous, alarm: None };
    Ok(tip.write(contents)?.checkpoint)
}

pub(crate) struct Tip<'a> {
    pub disk: &'a Disk,
    pub path: &'a Path,
    /// What it is called once it is whole.
    pub folder: &'a Path,
    pub previous: Option<&'a Checkpoint>,
    pub alarm: Option<&'a Path>,
}

/// A memory, and how many of its layers stay as they are.
struct Plan<'a> {
    memory: &'a PageMap,
    pages: u64,
    kept: usize,
}

impl Tip<'_> {
    pub fn write(&self, contents: &Contents) -> Result<Written> {
        self.disk.remove(self.path)?;
        self.disk.make_folder(self.path)?;
        let written = catch_damage(|| self.fill(contents)).flatten().and_then(|written| {
            self.disk.sync(self.path)?;
            self.disk.rename(self.path, self.folder).map(|()| written)
        });
        // On a full disk, the log has more need of the room.
        written.inspect_err(|_| drop(self.disk.remove(self.path)))
    }

    fn fill(&self, contents: &Contents) -> Result<Written> {
        let distinct: BTreeMap<_, _> =
            contents.memories.iter().map(|it| (it.digest(), it)).collect();
        let plan = |memory| Plan { memory, pages: PageMap::page_count(memory), kept: 0 };
        let mut plans: Vec<_> = distinct.values().copied().map(plan).collect();
        let live_bytes = plans.iter().map(|plan| plan.pages * PAGE_SIZE as u64).sum();

        let mut files = self.keep_overlays(&mut plans, live_bytes)?;
        let merged_all = files.is_empty() && self.previous.is_some_and(|it| it.overlay_count() > 0);
        let mut stacks = Vec::new();
        let mut memories = BTreeMap::new();
        let tops = self.add_overlay(&plans, &mut files)?;
        for ((digest, Plan { memory, pages, kept }), top) in
            distinct.into_keys().zip(plans).zip(tops)
        {
            let layers: Vec<_> = memory.layers()[..kept].iter().cloned().chain(top).collect();
            let place = |layer: &Arc<Layer>| {
                let overlay = files.iter().position(|entry| entry.name == layer.file.name());
                (overlay.expect("it was kept or just written"), layer.number)
            };
            stacks.push(Stack { digest, pages, layers: layers.iter().map(place).collect() });
            let is_unchanged = memory.is_stored() && kept == memory.layers().len();
            let stored = || Base { layers, digest, pages }.into();
            memories.insert(digest, if is_unchanged { memory.clone() } else { stored() });
        }

        let overlays = files.len();
        files.push(self.add_file(MEMORIES, &encode(&stacks))?);
        files.push(self.add_file(STATE, &contents.state)?);
        for (hash, module) in &contents.modules {
            let name = format!("{hash}{MODULE}");
            files.push(match self.previous.and_then(|it| it.manifest.entry(&name)) {
                Some(entry) => self.link(entry)?,
                None => self.add_file(&name, module)?,
            });
        }
        let live_bytes = live_bytes + files[overlays..].iter().map(|it| it.bytes).sum::<u64>();

        let manifest = Arc::new(Manifest { about: contents.about, files });
        let (bytes, root) = manifest.seal();
        self.disk.write(&self.path.join(MANIFEST), &bytes)?;
        let alarm = self.alarm.map(Into::into);
        let checkpoint = Checkpoint { folder: self.folder.into(), root, manifest, alarm };
        Ok(Written { checkpoint, memories, live_bytes, merged_all })
    }

    /// Links the overlays that stay, and notes in each plan how many of its layers are in those.
    fn keep_overlays(&self, plans: &mut [Plan], live_bytes: u64) -> Result<Vec<Entry>> {
        let mut overlays: Vec<_> =
            self.previous.iter().flat_map(|it| it.manifest.overlays()).collect();
        keep_layers_in(&mut overlays, plans);
        let new_pages = |plan: &Plan| new_pages(plan).count() as u64;
        let new_bytes = plans.iter().map(new_pages).sum::<u64>() * PAGE_SIZE as u64;
        let sizes: Vec<_> = overlays.iter().map(|entry| entry.bytes).collect();
        overlays.truncate(overlays_to_keep(&sizes, new_bytes, live_bytes));
        keep_layers_in(&mut overlays, plans);
        overlays.into_iter().map(|entry| self.link(entry)).collect()
    }

    /// Writes all that is not kept. Returns for each plan the layer that goes on top, if any.
    fn add_overlay(
        &self,
        plans: &[Plan],
        files: &mut Vec<Entry>,
    ) -> Result<Vec<Option<Arc<Layer>>>> {
        let mut writer = None;
        let mut numbers = Vec::new();
        for plan in plans {
            let mut pages = new_pages(plan).peekable();
            if pages.peek().is_some() && writer.is_none() {
                writer = Some(OverlayWriter::create(self.disk, self.path)?);
            }
            let writer = writer.as_mut().filter(|_| pages.peek().is_some());
            numbers.push(writer.map(|writer| writer.add_layer(pages)).transpose()?);
        }
        let Some(writer) = writer else { return Ok(vec![None; plans.len()]) };
        let parent = self.previous.map_or(Hash::default(), |previous| previous.root);
        let (entry, layers) =
            writer.finish(self.disk, [self.path, self.folder], parent, self.alarm)?;
        files.push(entry);
        Ok(numbers.into_iter().map(|number| Some(layers[number?].clone())).collect())
    }

    /// The hashes come along, so a file that is kept is not even read.
    fn link(&self, entry: &Entry) -> Result<Entry> {
        let from = &self.previous.expect("the entry is from it").folder;
        self.disk.link(&from.join(&entry.name), &self.path.join(&entry.name))?;
        Ok(entry.clone())
    }

    fn add_file(&self, name: &str, content: &[u8]) -> Result<Entry> {
        let mut writer = EntryWriter::create(self.disk, &self.path.join(name))?;
        writer.write(content)?;
        writer.finish(|_| name.into())
    }
}

/// Keeps each memory's layers for as long as they lie in `overlays`, and drops from those the ones
/// that no memory then needs.
fn keep_layers_in(overlays: &mut Vec<&Entry>, plans: &mut [Plan]) {
    let mut needed = vec![false; overlays.len()];
    for plan in plans {
        let find = |layer: &Arc<Layer>| overlays.iter().position(|it| it.name == layer.file.name());
        let places = plan.memory.layers().iter().map_while(find);
        plan.kept = places.map(|place| needed[place] = true).count();
    }
    let mut needed = needed.into_iter();
    overlays.retain(|_| needed.next() == Some(true));
}

/// Zeros need saying only where there is something beneath them.
fn new_pages<'a>(plan: &Plan<'a>) -> impl Iterator<Item = (u64, Source<'a>)> + use<'a> {
    let is_bottom = plan.kept == 0;
    let pages = plan.memory.pages_above(plan.kept);
    pages.filter(move |(_, source)| !(is_bottom && matches!(source, Source::Zeros)))
}
