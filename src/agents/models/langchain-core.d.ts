// An optional peer, which is not installed with the project. langchain-messages.ts says what it takes from it.
declare module "@langchain/core/*"
