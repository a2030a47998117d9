/** As in `{"price": {"$lt": 20}}`. A browser may name only public attributes. */
export type Filter = Record<string, unknown>;
export type Attributes = Record<string, string | number | boolean | string[] | null>;
export type Source = "personal" | "attributes" | "similar" | "trending" | "newest" | "explore" | "pinned" | "baseline";

export interface Controls {
  k?: number;
  scenario?: string;
  model?: string;
  repeats?: boolean | string[];
  candidates?: string[];
  exclude?: string[];
  category?: string[];
  /** Seconds, or a time such as "36h". */
  max_age?: number | string;
  filter?: Filter;
  boost?: { filter: Filter; factor: number }[];
  pin?: string[];
  diversity?: number;
  explore?: number;
  explain?: boolean;
  include?: "item"[];
  /** The `cursor` of the page before. */
  cursor?: string | null;
}

export interface RecommendRequest extends Controls {
  history?: string[];
  attributes?: Attributes;
}

export interface SimilarRequest extends Controls {
  relation?: "alike" | "together";
}

export interface Item {
  id: string;
  title: string | null;
  text: string | null;
  category: string | null;
  subcategory: string | null;
  tags: string[];
  attributes: Attributes;
  published_at: string;
  expires_at: string | null;
  hidden: boolean;
}

export interface Entry {
  id: string;
  score: number;
  source: Source;
  reason?: { items: string[]; text: string };
  item?: Item;
}

export interface List {
  recommendation_id: string;
  model: string;
  version: string | null;
  cursor: string | null;
  variant?: string;
  holdout?: boolean;
  degraded?: boolean;
  items: Entry[];
}

export interface Score {
  score: number;
  rating: number | null;
  source: Source;
}

/** The answer of POST /v1/tokens. */
export interface Token {
  token: string;
  user: string;
  expires_at: string;
}

export interface Options {
  publicKey: string;
  /** The default is where this module came from. */
  url?: string;
  /** Where the token is kept. The default is `localStorage`; with null it lasts as long as the page. */
  storage?: Pick<Storage, "getItem" | "setItem"> | null;
  /** Told of events that could not be sent. The default is `console.warn`. */
  onError?: (error: Error) => void;
}

export class PenchantError extends Error {
  status: number;
  code?: string;
  /** Seconds. */
  retryAfter: number | null;
}

export class Penchant {
  constructor(options: Options);
  /** Null until there is a token. */
  readonly user: string | null;
  readonly anonymous: boolean;

  /** Sends the queued events first, so that the list reflects them. */
  recommend(request?: RecommendRequest): Promise<List>;
  similar(item: string | string[], request?: SimilarRequest): Promise<List>;
  scores(items: string[], model?: string): Promise<Score[]>;

  /** Queues an event, by default a click. Give the list that it came from, if any. */
  track(item: string, type?: string, list?: Pick<List, "recommendation_id">): void;
  /** Tracks clicks on the element, and an impression if half of it is seen for a second but not clicked. */
  watch(element: Element, item: string, list: Pick<List, "recommendation_id">): void;
  /** Sends everything now. This also happens when the page is hidden or left. */
  flush(): Promise<void>;

  /** What your back end passes to /v1/merges as `from_token`; null if there is no anonymous visitor. */
  visitorToken(): Promise<string | null>;
  /** Acts as the user whose token your back end got. */
  logIn(token: Token): Promise<void>;
  /** The next call starts a new anonymous visitor. */
  logOut(): Promise<void>;
}
