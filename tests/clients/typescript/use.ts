// Compiled against the types generated from /openapi.json, then run with the service's address and a key.
import createClient from "openapi-fetch";
import type { components, paths } from "./api.js";
import type { List, Penchant, RecommendRequest, SimilarRequest } from "./penchant.js";

declare const process: { argv: string[] };
type Schemas = components["schemas"];
type Same<A, B> = [A] extends [B] ? ([B] extends [A] ? true : never) : never;

// The browser client's types say what the schema says.
true satisfies Same<keyof RecommendRequest | "user" | "at", keyof Schemas["RecommendationRequest"]>;
true satisfies Same<keyof SimilarRequest | "user" | "at" | "item", keyof Schemas["SimilarRequest"]>;
true satisfies Same<List, Schemas["ListAnswer"]>;
export const fromPage = (client: Penchant, request: Omit<RecommendRequest, "model">): Promise<Schemas["ListAnswer"]> =>
  client.recommend(request satisfies Schemas["RecommendationRequest"]);

const [baseUrl, key] = process.argv.slice(2);
const client = createClient<paths>({ baseUrl, headers: { Authorization: `Bearer ${key}` } });
await client.POST("/v1/items", { body: { items: ["a", "b", "c"].map((id, price) => ({ id, attributes: { price } })) } });
await client.POST("/v1/events", { body: { events: [{ user: "u", item: "a" }] } });
await client.PUT("/v1/admin/scenarios/{name}", { params: { path: { name: "s" } }, body: { variants: { one: {} } } });
const posted = await client.POST("/v1/recommendations", { body: { user: "u", filter: { price: { $lt: 2 } } } });
const got = await client.GET("/v1/recommendations", { params: { query: { exclude: ["a", "b"], scenario: "s" } } });
const refused = await client.GET("/v1/items/{id}", { params: { path: { id: "no/thing" } } });
console.log(posted.data?.items[0].id, got.data?.items[0].id, got.data?.variant, refused.error?.code);
