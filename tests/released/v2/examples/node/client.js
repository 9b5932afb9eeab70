// Built from the proto alone: npm install && node client.js 127.0.0.1:50051 < call.ulaw
const path = require("node:path");
const grpc = require("@grpc/grpc-js");
const loader = require("@grpc/proto-loader");

const proto = path.join(__dirname, "../../proto/langid/v1/langid.proto");
const { v1 } = grpc.loadPackageDefinition(loader.loadSync(proto, { enums: String })).langid;
const client = new v1.LanguageIdentifier(process.argv[2], grpc.credentials.createInsecure());

const call = client.streamIdentify();
call.write({ config: { encoding: "ENCODING_MULAW", sampleRateHertz: 8000 } });
process.stdin.on("data", (audio) => call.write({ audio })).on("end", () => call.end());
call.on("data", ({ result }) => {
  if (result.isFinal) {
    console.log(result.outcome, result.language ?? "");
    process.stdin.destroy();
  }
});
call.on("error", (error) => {
  console.error(error.message);
  process.exit(1);
});
