const cases = JSON.parse(require("node:fs").readFileSync(0, "utf8"));
const results = cases.map(({ contract, headers, body, arguments: rest }) => {
  const { verifyWebhook } = require(`./snippet_${contract}.js`);
  try {
    return verifyWebhook(headers, Buffer.from(body, "base64"), ...rest);
  } catch (error) {
    if (error.constructor !== Error && error.constructor !== SyntaxError) throw error;
    return null;
  }
});
process.stdout.write(JSON.stringify(results));
