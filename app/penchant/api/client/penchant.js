// Penchant's browser client. It has no dependencies, and its types are in penchant.d.ts.

const SEND_AFTER_MS = 2000;
const LONGEST_WAIT_MS = 60000;
const TIMEOUT_MS = 10000;
const SEEN_MS = 1000;
const SEEN_SHARE = 0.5;
const MOST_A_CALL = 50; // browsers let a closing page send only 64 KB
const MOST_QUEUED = 1000;

export class PenchantError extends Error {
  constructor(status, { code, detail }, retryAfter) {
    super(detail ?? `Penchant answered ${status}.`);
    Object.assign(this, { name: "PenchantError", status, code, retryAfter });
  }
}

const randomId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

export class Penchant {
  #url;
  #publicKey;
  #storage;
  #slot;
  #onError;
  #own = null;
  #asking = null;
  #queue = [];
  #underWay = new Set();
  #timer = null;
  #restUntil = 0;
  #seen = new Map(); // impressions, held back while the item is on screen and may yet be clicked
  #settled = new Set();
  #watched = new WeakMap();
  #onScreen = new Set();
  #observer;

  constructor({ publicKey, url = new URL(".", import.meta.url).href, storage, onError = console.warn }) {
    this.#url = new URL(url, location.href).href.replace(/\/$/, "");
    this.#publicKey = publicKey;
    this.#slot = `penchant:${this.#url}`;
    this.#onError = onError;
    try {
      this.#storage = storage === undefined ? localStorage : storage;
    } catch {
      this.#storage = null; // the browser blocks it, so the visitor lasts as long as the page
    }
    this.#observer = new IntersectionObserver((changes) => changes.forEach((one) => this.#moved(one)), {
      threshold: [0, 0.1, 0.2, 0.3, 0.4, SEEN_SHARE],
    });
    document.addEventListener("visibilitychange", () => {
      for (const element of this.#onScreen) this.#time(element);
      if (document.hidden) this.#leave();
    });
    addEventListener("pagehide", () => this.#leave());
  }

  get user() {
    return this.#session?.user ?? null;
  }

  get anonymous() {
    return this.#session?.anonymous ?? true;
  }

  recommend(request = {}) {
    return this.#ask("recommendations", request);
  }

  similar(item, request = {}) {
    return this.#ask("similar", { ...request, item });
  }

  async scores(items, model) {
    return (await this.#ask("scores", { pairs: items.map((item) => ({ item })), model })).scores;
  }

  track(item, type = "click", list = undefined) {
    const recommendation_id = list?.recommendation_id;
    if (recommendation_id) {
      // An impression means "seen and passed over", so an item that is chosen has none.
      const place = `${recommendation_id} ${item}`;
      this.#seen.delete(place);
      this.#settled.add(place);
    }
    this.#enqueue({ item, type, recommendation_id });
  }

  watch(element, item, list) {
    if (!this.#watched.has(element)) {
      const clicked = (event) => {
        const watched = this.#watched.get(element);
        if (watched && event.button < 2) this.track(watched.item, "click", watched.list);
      };
      // In the capturing phase, so that the click is queued before the page's own handlers ask for a list.
      element.addEventListener("click", clicked, true);
      element.addEventListener("auxclick", clicked, true);
    }
    clearTimeout(this.#watched.get(element)?.timer);
    this.#watched.set(element, { item, list, timer: null });
    this.#onScreen.delete(element);
    this.#observer.unobserve(element);
    this.#observer.observe(element);
  }

  async flush() {
    this.#release(() => true);
    this.#restUntil = 0;
    await this.#send();
  }

  async visitorToken() {
    await this.flush();
    return this.#session?.anonymous ? this.#session.token : null;
  }

  async logIn(token) {
    await this.flush();
    this.#keep(token, false);
  }

  async logOut() {
    await this.flush();
    this.#session = null;
  }

  // Read from storage each time, so that all tabs follow a login or a logout.
  get #session() {
    try {
      return this.#storage ? JSON.parse(this.#storage.getItem(this.#slot)) : this.#own;
    } catch {
      return this.#own;
    }
  }

  set #session(session) {
    this.#own = session;
    try {
      this.#storage?.setItem(this.#slot, JSON.stringify(session));
    } catch {
      this.#storage = null;
    }
  }

  #keep({ token, user, expires_at }, anonymous) {
    const life = Date.parse(expires_at) - Date.now();
    // Half its life, but within bounds that hold however wrong this device's clock is.
    const renewAt = Date.now() + Math.min(Math.max(life / 2, 60000), anonymous ? 86400000 : 3600000);
    this.#session = { token, user, anonymous, renewAt };
  }

  async #token() {
    if (!(this.#session?.renewAt > Date.now())) {
      await (this.#asking ??= this.#renew().finally(() => (this.#asking = null)));
    }
    return this.#session?.token ?? this.#token();
  }

  async #renew() {
    const old = this.#session;
    try {
      const made = await this.#post("tokens", {}, old?.token ?? this.#publicKey);
      if (this.#session?.token === old?.token) this.#keep(made, old?.anonymous ?? true);
    } catch (error) {
      if (!old) throw error;
      if (error.status === 401) this.#drop(old.token);
    }
  }

  #drop(token) {
    if (this.#session?.token === token) this.#session = null;
  }

  async #post(route, body, key, keepalive = false) {
    const response = await fetch(`${this.#url}/v1/${route}`, {
      method: "POST",
      headers: { Authorization: `Bearer ${key}`, "Content-Type": "application/json" },
      body: JSON.stringify(body),
      keepalive,
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    if (response.ok) return response.json();
    const problem = await response.json().catch(() => ({}));
    throw new PenchantError(response.status, problem, Number(response.headers.get("Retry-After")) || null);
  }

  async #ask(route, body) {
    await this.#send();
    if (this.#queue.some(({ orphaned }) => orphaned)) await this.#send();
    const token = await this.#token();
    try {
      return await this.#post(route, body, token);
    } catch (error) {
      if (error.status !== 401) throw error;
      this.#drop(token);
      return this.#post(route, body, await this.#token());
    }
  }

  #enqueue(event) {
    // The id makes it safe to send again. The owner keeps it from being sent for another user.
    this.#queue.push({ owner: this.#session, event: { ...event, id: randomId() } });
    this.#queue.splice(0, this.#queue.length - MOST_QUEUED);
    if (document.hidden) this.#leave();
    else this.#later(this.#session ? SEND_AFTER_MS : 0);
  }

  #later(milliseconds) {
    this.#timer ??= setTimeout(() => {
      this.#timer = null;
      this.#send();
    }, milliseconds);
  }

  // Resolves once all that was queued has been tried, and never rejects.
  async #send() {
    if (this.#queue.length && Date.now() >= this.#restUntil) {
      try {
        await this.#token();
        this.#dispatch();
      } catch (error) {
        this.#rest(error);
      }
    }
    if (this.#queue.length) this.#later(Math.max(SEND_AFTER_MS, this.#restUntil - Date.now()));
    await Promise.all(this.#underWay);
  }

  // Starts its calls at once, as a closing page runs nothing that waits.
  #dispatch(leaving = false) {
    const current = this.#session;
    const batches = new Map();
    for (const queued of this.#queue.splice(0)) {
      const { owner, event } = queued;
      const token = (owner && owner.user !== current?.user ? owner : current)?.token;
      if (!token) {
        this.#queue.push(queued);
        continue;
      }
      // A closing page cannot try again, so an item that may be unknown travels alone.
      const key = `${token} ${leaving && !event.recommendation_id ? event.item : ""}`;
      if (!batches.has(key)) batches.set(key, { token, batch: [] });
      batches.get(key).batch.push(queued);
    }
    for (const { token, batch } of batches.values()) {
      while (batch.length) {
        const sending = this.#deliver(batch.splice(0, MOST_A_CALL), token);
        this.#underWay.add(sending);
        sending.then(() => this.#underWay.delete(sending));
      }
    }
  }

  async #deliver(batch, token) {
    try {
      await this.#post("events", { events: batch.map(({ event }) => event) }, token, true);
    } catch (error) {
      if (error.status === 401) {
        // The token has ended, so its events go to whoever comes next, but only once.
        this.#drop(token);
        const again = batch.filter(({ orphaned }) => !orphaned).map(({ event }) => ({ event, orphaned: true }));
        if (again.length < batch.length) this.#onError(error);
        this.#queue.unshift(...again);
        this.#later(0);
      } else if (!(error.status < 500) || error.status === 429) {
        this.#queue.unshift(...batch);
        this.#rest(error);
        this.#later(this.#restUntil - Date.now());
      } else if (batch.length > 1) {
        // One bad event fails its whole batch, and should not take the others with it.
        const half = batch.splice(0, batch.length >> 1);
        await this.#deliver(half, token);
        await this.#deliver(batch, token);
      } else {
        this.#onError(error);
      }
    }
  }

  #rest(error) {
    this.#restUntil = Date.now() + Math.min(1000 * (error.retryAfter ?? 5), LONGEST_WAIT_MS);
    this.#onError(error);
  }

  #leave() {
    this.#release(() => true);
    this.#dispatch(true);
  }

  #release(isDue) {
    for (const [place, { owner, event, element }] of this.#seen) {
      if (isDue(element)) {
        this.#seen.delete(place);
        this.#queue.push({ owner, event: { ...event, id: randomId() } });
      }
    }
  }

  #moved({ target, intersectionRatio, intersectionRect }) {
    // An element that is taller than the window counts once it fills half of that.
    const visible = intersectionRatio >= SEEN_SHARE || intersectionRect.height >= SEEN_SHARE * innerHeight;
    this.#onScreen[visible ? "add" : "delete"](target);
    this.#time(target);
    this.#release((element) => !this.#onScreen.has(element));
    if (this.#queue.length) this.#later(SEND_AFTER_MS);
  }

  #time(element) {
    const watched = this.#watched.get(element);
    if (!this.#onScreen.has(element) || document.hidden) {
      clearTimeout(watched.timer);
      watched.timer = null;
      return;
    }
    watched.timer ??= setTimeout(() => {
      const { item, list } = watched;
      const place = `${list.recommendation_id} ${item}`;
      if (!element.isConnected || this.#settled.has(place)) return;
      this.#settled.add(place);
      const event = { item, type: "impression", recommendation_id: list.recommendation_id };
      this.#seen.set(place, { owner: this.#session, event, element });
    }, SEEN_MS);
  }
}
