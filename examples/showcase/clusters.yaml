# The labels of each TargetCluster.
hub: {shop.example.com/ring: management}
north: {shop.example.com/ring: canary}
east: {shop.example.com/ring: production}
west: {shop.example.com/ring: production, shop.example.com/legacy: "true"}
