const page = 'Hello from the shop\n';

const server = require('http').createServer((request, response) => response.end(page));
server.listen(process.env.PORT);
process.on('SIGTERM', () => server.close());
