// Keeps what is typed: in this browser at once, and on the server a moment later.

import { refresh } from "./kit.js";
import { post } from "./seat.js";

const QUIET_MS = 800;
const RETRY_MS = 3000;

/** `lesson` is as the server gave it. Typing that never reached the server takes its code's place. */
export function keptDraft(student, lesson) {
  const key = `cannery.draft.${student}.${lesson.name}`;
  const unsent = JSON.parse(localStorage.getItem(key));
  let timer, saving;
  const remember = () => localStorage.setItem(key, JSON.stringify({ code: draft.code, revision: draft.revision }));
  const saveIn = (ms) => {
    clearTimeout(timer);
    timer = setTimeout(() => draft.save(), ms);
  };

  async function send() {
    const { code, revision } = draft;
    try {
      draft.revision = (await post(`/lessons/${lesson.name}/draft`, { code, revision })).revision;
      [draft.saved, draft.problem] = [code, null];
      if (draft.code === code) localStorage.removeItem(key);
      else draft.change(draft.code);
    } catch (error) {
      draft.problem = error;
      if (![400, 409].includes(error.status)) saveIn(RETRY_MS);
    }
    saving = null;
    refresh();
  }

  const draft = {
    code: unsent?.code ?? lesson.code,
    revision: unsent?.revision ?? lesson.revision,
    saved: lesson.code,
    problem: null,

    get isSaved() {
      return this.code === this.saved;
    },

    change(code) {
      this.code = code;
      if (this.isSaved) localStorage.removeItem(key);
      else remember();
      saveIn(QUIET_MS);
    },

    async save() {
      while (saving) await saving;
      if (!this.isSaved) await (saving = send());
    },

    /** Goes on from the server's version, whatever the code here is. */
    rebase({ code, revision }) {
      Object.assign(this, { saved: code, revision, problem: null });
      this.change(this.code);
    },
  };
  if (draft.isSaved) draft.rebase(lesson);
  else draft.save();
  return draft;
}
