version: 1
title: Canisters, from the first call to consensus
