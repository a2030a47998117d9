const config = await (await fetch("config")).json();
const { Penchant } = await import(`${config.api}/penchant.js`);
const penchant = new Penchant({ publicKey: config.publicKey });

const byId = (id) => document.getElementById(id);
const controls = byId("controls").elements;
const hues = new Map();
let cursor = null;
let latest = 0;

function card(list, { id, item, reason }) {
  const made = byId("card").content.cloneNode(true);
  const button = made.querySelector("button");
  const price = item?.attributes.price;
  const texts = {
    picture: item?.category,
    title: item?.title ?? id,
    price: price === undefined ? "" : `$${price}`,
    reason: reason?.text,
  };
  for (const [part, text] of Object.entries(texts)) made.querySelector(`.${part}`).textContent = text;
  if (!hues.has(item?.category)) hues.set(item?.category, 137.5 * hues.size);
  button.style.setProperty("--hue", hues.get(item?.category));
  button.dataset.item = id;
  penchant.watch(button, id, list);
  button.addEventListener("click", () => attempt(Promise.all([showProduct(id, texts.title), showForYou()])));
  return made;
}

const cards = (list) => list.items.map((entry) => card(list, entry));

async function showForYou(page = null) {
  const turn = ++latest;
  const list = await penchant.recommend({
    k: 12,
    cursor: page,
    include: ["item"],
    explain: true,
    diversity: controls.diversity.valueAsNumber,
    filter: controls.cheap.checked ? { price: { $lt: 50 } } : undefined,
  });
  if (turn !== latest) return;
  byId("for-you")[page ? "append" : "replaceChildren"](...cards(list));
  cursor = list.cursor;
  byId("more").hidden = !cursor;
  byId("login").hidden = !penchant.anonymous;
  byId("account").hidden = penchant.anonymous;
  byId("who").textContent = penchant.user;
}

async function showProduct(id, title) {
  const list = await penchant.similar(id, { k: 6, include: ["item"] });
  byId("chosen").textContent = `“${title}”`;
  byId("similar").replaceChildren(...cards(list));
  byId("product").hidden = false;
  scrollTo({ top: 0 });
}

async function logIn(name) {
  const body = JSON.stringify({ name, visitor_token: await penchant.visitorToken() });
  const response = await fetch("login", { method: "POST", headers: { "Content-Type": "application/json" }, body });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.detail);
  await penchant.logIn(answer);
  await showForYou();
}

async function logOut() {
  await penchant.logOut();
  byId("product").hidden = true;
  await showForYou();
}

async function attempt(work) {
  const problem = await work.then(
    () => "",
    (error) => error.message,
  );
  byId("problem").textContent = problem;
  byId("problem").hidden = !problem;
}

byId("controls").addEventListener("change", () => attempt(showForYou()));
byId("more").addEventListener("click", () => attempt(showForYou(cursor)));
byId("logout").addEventListener("click", () => attempt(logOut()));
byId("login").addEventListener("submit", (event) => {
  event.preventDefault();
  attempt(logIn(event.target.elements.name.value));
});
attempt(showForYou());
