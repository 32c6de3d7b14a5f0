// Drives every operation with the published JavaScript package. Takes the package, the server's URL, a key and
// the receiver's URL. Prints a line of JSON when it needs something from the test, and reads a line in answer.
import assert from "node:assert/strict";
import { createInterface } from "node:readline";

const [sdk, serverUrl, key, url] = process.argv.slice(2);
const { Svix, Webhook } = await import(sdk);
// Applications that move from Svix may still be on the first generation of its SDKs, which has other names.
const [upsert, setHeaders, eventTypes, throttleRate] =
  sdk === "svix" ? ["upsert", "setHeaders", "eventTypes", "throttleRate"] : ["update", "updateHeaders", "filterTypes", "rateLimit"];
const lines = createInterface({ input: process.stdin })[Symbol.asyncIterator]();
const calls = [];

async function received() {
  console.log(JSON.stringify({ drain: true }));
  return JSON.parse((await lines.next()).value);
}

async function noting(target, request) {
  const response = await fetch(target, request);
  if (response.ok) calls.push([request.method, new URL(target).pathname]);
  return response;
}

const connect = (token) => new Svix(token, { serverUrl, numRetries: 0, fetch: noting });
const refused = (code, call) => assert.rejects(call, { code });
const svix = connect(key);
const { application, authentication, endpoint, eventType, message, messageAttempt } = svix;
await svix.health.get();

const schemas = { 1: { type: "object", examples: [{ total: 7 }] } };
await eventType.create({ name: "invoice.paid", description: "Paid", schemas });
assert.equal((await eventType.patch("invoice.paid", { deprecated: true })).description, "Paid");
assert.deepEqual((await eventType.get("invoice.paid")).schemas, schemas);
assert.equal((await eventType[upsert]("invoice.void", { description: "Void" })).description, "Void");
await eventType.delete("invoice.void");
assert.deepEqual((await eventType.list()).data.map((type) => type.name), ["invoice.paid"]);

const app = await application.create({ name: "Loja", uid: "loja" });
await refused(409, application.create({ name: "Loja", uid: "loja" }));
await refused(422, application.create({ name: "" }));
assert.deepEqual(await application.getOrCreate({ name: "Other", uid: "loja" }), app);
assert.equal((await application.patch("loja", { uid: null })).uid, null);
assert.equal((await application[upsert](app.id, { name: "Shop", uid: "shop" })).name, "Shop");
assert.deepEqual((await application.list()).data, [await application.get("shop")]);

const { id } = await endpoint.create("shop", { url: `${url}/old`, uid: "erp", channels: ["br"], [throttleRate]: 9 });
const patched = await endpoint.patch("shop", "erp", { channels: null, disabled: true });
assert.deepEqual([patched.channels, patched.disabled, patched.throttleRate], [null, true, 9]);
await endpoint[upsert]("shop", id, { url, uid: "erp", [eventTypes]: ["invoice.paid"] });
assert.deepEqual((await endpoint.get("shop", "erp"))[eventTypes], ["invoice.paid"]);
assert.deepEqual((await endpoint.list("shop")).data.map((each) => each.disabled), [false]);
await endpoint[setHeaders]("shop", id, { headers: { Authorization: "Bearer t", "X-Old": "1" } });
await endpoint.patchHeaders("shop", id, { headers: { "X-Old": null, "X-Store": "2" } });
assert.deepEqual(await endpoint.getHeaders("shop", id), { headers: { "X-Store": "2" }, sensitive: ["Authorization"] });
const oldSecret = (await endpoint.getSecret("shop", id)).key;
await endpoint.rotateSecret("shop", id, {});
const secret = (await endpoint.getSecret("shop", id)).key;
assert.notEqual(secret, oldSecret);

const payload = { z: "ação 😱", a: 1 };
await message.create("shop", { eventType: "invoice.void", payload: {} });
const sent = await message.create("shop", { eventType: "invoice.paid", eventId: "inv-1", payload });
await refused(409, message.create("shop", { eventType: "invoice.paid", eventId: "inv-1", payload }));
const [first, ...others] = await received();
assert.deepEqual([first.body, first.headers["svix-id"], others], [JSON.stringify(payload), sent.id, []]);
new Webhook(secret).verify(first.body, first.headers);
assert.throws(() => new Webhook(secret).verify(`${first.body} `, first.headers));
assert.deepEqual((await message.get("shop", "inv-1", { withContent: true })).payload, payload);
const page = await message.list("shop", { limit: 1, withContent: false });
assert.deepEqual([page.data[0].id, page.data[0].payload, page.done], [sent.id, {}, false]);
assert.equal((await message.list("shop", { iterator: page.iterator })).data[0].eventType, "invoice.void");

await messageAttempt.resend("shop", sent.id, "erp");
assert.equal((await received()).length, 2);
const attempts = (await messageAttempt.listByMsg("shop", sent.id, { withContent: true })).data;
assert.deepEqual(attempts.map((each) => [each.statusText, each.triggerType]), [["success", 1], ["success", 0]]);
assert.ok(attempts.every((each) => Number.isInteger(each.responseDurationMs)));
assert.deepEqual((await messageAttempt.listByEndpoint("shop", "erp", { withContent: true })).data, attempts);
assert.equal((await messageAttempt.listAttemptedMessages("shop", "erp")).data[0].eventId, "inv-1");
assert.equal((await messageAttempt.listAttemptedDestinations("shop", sent.id)).data[0].id, id);
await messageAttempt.expungeContent("shop", sent.id, attempts[0].id);
assert.equal((await messageAttempt.get("shop", sent.id, attempts[0].id)).response, "EXPUNGED");
assert.equal((await endpoint.getStats("shop", "erp")).success, 2);
await message.expungeContent("shop", sent.id);
assert.deepEqual((await message.get("shop", sent.id, { withContent: true })).payload, { expired: true });

await endpoint.patch("shop", "erp", { [eventTypes]: null });
assert.equal((await endpoint.recover("shop", "erp", { since: new Date(0) })).task, "endpoint.recover");
assert.equal((await received()).at(-1).body, "{}");
await endpoint.sendExample("shop", "erp", { eventType: "invoice.paid" });
const example = (await received()).at(-1);
new Webhook(secret).verify(example.body, example.headers);
assert.deepEqual(JSON.parse(example.body), { total: 7 });

const portal = connect((await authentication.appPortalAccess("shop", {})).token);
assert.equal((await portal.endpoint.getSecret("shop", "erp")).key, secret);
await refused(403, portal.application.list());
await portal.authentication.logout();
await refused(401, portal.endpoint.list("shop"));

await endpoint.delete("shop", "erp");
await refused(404, endpoint.get("shop", id));
await application.delete("shop");
await refused(404, application.get(app.id));
console.log(JSON.stringify({ calls }));
process.stdin.destroy();
